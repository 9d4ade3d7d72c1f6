#include "ui/widgets/messages.h"

#include <QDir>
#include <QFileDialog>
#include <QMessageBox>
#include <QSettings>

namespace headroom::ui {

void showFault(QWidget* parent, const QString& summary, const QString& cause) {
    QMessageBox box(QMessageBox::Warning, {}, {}, QMessageBox::Ok, parent);
    box.setTextFormat(Qt::PlainText);
    box.setText(summary + "\n\n" + cause);
    box.exec();
}

bool reportingErrors(QWidget* parent, const QString& summary, const std::function<void()>& action) {
    try {
        action();
        return true;
    } catch (const std::exception& error) {
        showFault(parent, summary, QString::fromUtf8(error.what()));
        return false;
    }
}

QString lastFolder() {
    return QSettings().value("files/folder").toString();
}

void rememberFolderOf(const QString& path) {
    QSettings().setValue("files/folder", QFileInfo(path).absolutePath());
}

QString unusedPath(const QString& stem, const QString& suffix) {
    const QDir folder(lastFolder());
    QString name = stem + suffix;
    for (int number = 2; folder.exists(name); ++number)
        name = QString("%1-%2%3").arg(stem).arg(number).arg(suffix);
    return folder.filePath(name);
}

QString askForSaveFile(QWidget* parent, const QString& title, const QString& suggestion, const QStringList& filters,
                       PlansFiles own) {
    QFileDialog dialog(parent, title, suggestion);
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setNameFilters(filters);
    const auto takeSuffix = [&dialog](const QString& filter) {
        dialog.setDefaultSuffix(filter.section("*.", -1).chopped(1));
    };
    takeSuffix(filters.first());
    QObject::connect(&dialog, &QFileDialog::filterSelected, &dialog, takeSuffix);
    if (dialog.exec() != QDialog::Accepted)
        return {};
    const QString path = dialog.selectedFiles().value(0);
    const auto check = [&] {
        for (const QObject* ancestor = parent; ancestor != nullptr; ancestor = ancestor->parent())
            if (const auto* guard = dynamic_cast<const FileGuard*>(ancestor))
                guard->checkMayWrite(path, own);
    };
    return reportingErrors(parent, QObject::tr("Nothing was saved."), check) ? path : QString();
}

} // namespace headroom::ui
