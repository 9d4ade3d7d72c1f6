#include "tests/ui/window_driver.h"

#include "core/base/json_text.h"
#include "core/base/platform/text_file.h"
#include "ui/settings/settings_panel.h"
#include "ui/widgets/text.h"

#include <QAbstractButton>
#include <QApplication>
#include <QComboBox>
#include <QDropEvent>
#include <QFileDialog>
#include <QLineEdit>
#include <QMenu>
#include <QMenuBar>
#include <QMimeData>
#include <QSettings>
#include <QTest>

#include <algorithm>

namespace headroom::test {
namespace {

ui::Session::Predictor afterClearingSettings(ui::Session::Predictor predictor) {
    QSettings().clear();
    return predictor;
}

} // namespace

PlanDocument smallPlan() {
    return PlanDocument::parse(R"({
        "format": 1,
        "model": {"config": {"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 2048,
                             "intermediate_size": 4096, "num_attention_heads": 16, "vocab_size": 32000}},
        "cluster": {"gpus": [{"preset": "a100-40gb", "count": 1}], "host_memory": "64GiB"},
        "training": {"micro_batch": 2, "sequence_length": 1024},
        "strategy": {"kind": "single"}
    })");
}

WindowDriver::WindowDriver(ui::Session::Predictor predictor) : MainWindow(afterClearingSettings(std::move(predictor))) {
    session().reset(smallPlan());
    resize(1366, 768);
    show();
    activateWindow();
    if (!QTest::qWaitForWindowActive(this))
        qFatal("The window never became active");
    settle();
}

void WindowDriver::settle() {
    const auto idle = [this] {
        const auto jobs = findChildren<ui::BackgroundJob*>();
        return !session().isBusy() &&
               std::none_of(jobs.begin(), jobs.end(), [](auto* job) { return job->isRunning(); });
    };
    QApplication::processEvents();
    if (!QTest::qWaitFor(idle, 120'000))
        qFatal("The window never settled");
    QApplication::processEvents();
}

void WindowDriver::load(const PlanDocument& document) {
    session().reset(document);
    settle();
}

void WindowDriver::type(const QString& key, const QString& text) {
    get<ui::SettingsPanel>().focusSetting(key.toStdString());
    press(Qt::Key_A, Qt::ControlModifier);
    if (text.isEmpty())
        press(Qt::Key_Delete);
    QTest::keyClicks(&get<QWidget>(key), text);
    settle();
}

void WindowDriver::choose(const QString& key, const QString& json) {
    auto& box = get<QComboBox>(key);
    box.setCurrentIndex(box.findData(json));
    emit box.activated(box.currentIndex());
    settle();
}

void WindowDriver::press(Qt::Key key, Qt::KeyboardModifiers modifiers) {
    QWidget* popup = QApplication::activePopupWidget();
    QTest::keyClick(popup != nullptr ? popup : focusWidget(), key, modifiers);
    settle();
}

void WindowDriver::drop(const QStringList& paths) {
    QMimeData dragged;
    dragged.setUrls([&] {
        QList<QUrl> urls;
        for (const QString& each : paths)
            urls << QUrl::fromLocalFile(each);
        return urls;
    }());
    QDragEnterEvent enter(rect().center(), Qt::CopyAction, &dragged, Qt::LeftButton, {});
    QDropEvent release(rect().center(), Qt::CopyAction, &dragged, Qt::LeftButton, {});
    QApplication::sendEvent(this, &enter);
    QApplication::sendEvent(this, &release);
    settle();
}

void WindowDriver::pickFromMenu(const QString& text) {
    for (const QAction* title : menuBar()->actions())
        for (QAction* action : title->menu()->actions())
            if (action->text().remove('&') == text) {
                action->trigger();
                return settle();
            }
    qFatal("No menu has \"%s\"", qPrintable(text));
}

QString WindowDriver::written(const char* key) {
    const Json* value = session().document().find(key);
    return value != nullptr ? ui::toQt(compactJson(*value)) : QString();
}

QString WindowDriver::writeFile(const QString& name, std::string_view content) {
    writeFileAtomically(ui::toPath(path(name)), content);
    return path(name);
}

MessageAnswerer::MessageAnswerer(QMessageBox::StandardButton button) {
    QObject::connect(&timer_, &QTimer::timeout, [this, button] {
        if (auto* box = qobject_cast<QMessageBox*>(QApplication::activeModalWidget())) {
            messages_ << box->text();
            (box->button(button) != nullptr ? box->button(button) : box->buttons().first())->click();
        }
    });
    timer_.start(5);
}

FileAnswerer::FileAnswerer(const QString& path) {
    QObject::connect(&timer_, &QTimer::timeout, [this, path] {
        if (auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget())) {
            suggestions_ << dialog->selectedFiles().value(0);
            dialog->findChild<QLineEdit*>("fileNameEdit")->setText(path);
            QMetaObject::invokeMethod(dialog, path.isEmpty() ? "reject" : "accept");
        }
    });
    timer_.start(5);
}

} // namespace headroom::test
