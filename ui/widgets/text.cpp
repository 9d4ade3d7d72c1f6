#include "ui/widgets/text.h"

#include "core/base/format.h"

#include <QFile>
#include <QLabel>
#include <QStylePainter>

namespace headroom::ui {
namespace {

class ElidingLabel : public QLabel {
    void paintEvent(QPaintEvent* /*event*/) override {
        const QString shown = fontMetrics().elidedText(text(), Qt::ElideRight, contentsRect().width());
        QStylePainter(this).drawItemText(contentsRect(), alignment().toInt(), palette(), isEnabled(), shown,
                                         foregroundRole());
    }
};

} // namespace

QString toQt(std::string_view utf8) {
    return QString::fromUtf8(utf8.data(), static_cast<qsizetype>(utf8.size()));
}

QString pathText(const std::filesystem::path& path) {
    return QFile::decodeName(path.c_str());
}

std::filesystem::path toPath(const QString& path) {
    return QFile::encodeName(path).toStdString();
}

QString bytesText(Bytes bytes) {
    return toQt(formatBytes(bytes));
}

QString exactBytesText(Bytes bytes) {
    return toQt(formatExact(bytes.count())) + " bytes";
}

QString plainTip(const QString& text) {
    return text.isEmpty() ? text : "<qt>" + text.toHtmlEscaped().replace('\n', "<br>") + "</qt>";
}

QString noPlanReason() {
    return QObject::tr("This needs a plan, and the open trace has none.");
}

QString withoutMnemonics(QString text) {
    return text.replace('&', "&&");
}

QFont scaledFont(QFont font, double factor, QFont::Weight weight) {
    if (font.pointSizeF() > 0)
        font.setPointSizeF(font.pointSizeF() * factor);
    else
        font.setPixelSize(qRound(font.pixelSize() * factor));
    font.setWeight(weight);
    return font;
}

QLabel* plainLabel(const QString& text) {
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    return label;
}

QLabel* mutedLabel(const QString& text) {
    QLabel* label = plainLabel(text);
    label->setForegroundRole(QPalette::PlaceholderText);
    return label;
}

QLabel* elidingLabel() {
    auto* label = new ElidingLabel;
    label->setTextFormat(Qt::PlainText);
    label->setForegroundRole(QPalette::PlaceholderText);
    label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    return label;
}

QLabel* headingLabel(const QString& text) {
    QLabel* label = plainLabel(text);
    label->setFont(scaledFont(label->font(), 1, QFont::DemiBold));
    return label;
}

} // namespace headroom::ui
