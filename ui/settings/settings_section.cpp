#include "ui/settings/settings_section.h"

#include "ui/theme/symbols.h"
#include "ui/theme/theme.h"
#include "ui/widgets/text.h"

#include <QAbstractButton>
#include <QPainter>
#include <QSettings>
#include <QVBoxLayout>

namespace headroom::ui {
namespace {

class FoldButton : public QAbstractButton {
public:
    FoldButton(const QString& title, bool minor) : minor_(minor) {
        setText(title);
        setCheckable(true);
        setFocusPolicy(Qt::TabFocus);
        setCursor(Qt::PointingHandCursor);
        setFont(minor ? scaledFont(font(), 0.92) : scaledFont(font(), 1.05, QFont::DemiBold));
        setFixedHeight(fontMetrics().height() + (minor ? 4 : 6));
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        painter.setPen(hasFocus() ? theme().accent : minor_ ? theme().muted : theme().text);
        QFont face = font();
        face.setUnderline(hasFocus());
        painter.setFont(face);
        painter.drawText(rect(), Qt::AlignVCenter, text());
        const int left = minor_ ? fontMetrics().horizontalAdvance(text()) + 2 : width() - 18;
        paintSymbol(painter, QRectF(left, 0, 14, height()), isChecked() ? Symbol::ChevronDown : Symbol::ChevronRight);
    }

private:
    bool minor_;
};

QVBoxLayout* makeRowStack(QWidget* owner) {
    auto* layout = new QVBoxLayout(owner);
    layout->setContentsMargins({});
    layout->setSpacing(4);
    return layout;
}

/// Adds the button and what it folds to `outer`, and returns the layout inside the fold.
QVBoxLayout* addFold(QVBoxLayout* outer, QAbstractButton* button, const QString& name, bool startsOpen) {
    auto* inside = new QWidget;
    outer->addWidget(button);
    outer->addWidget(inside);
    button->setObjectName(name);
    button->setChecked(QSettings().value("folds/" + name, startsOpen).toBool());
    inside->setVisible(button->isChecked());
    QObject::connect(button, &QAbstractButton::toggled, inside, &QWidget::setVisible);
    QObject::connect(button, &QAbstractButton::clicked, inside,
                     [name](bool open) { QSettings().setValue("folds/" + name, open); });
    return makeRowStack(inside);
}

void placeRows(QVBoxLayout& layout, const std::vector<QWidget*>& rows) {
    for (int index = 0; index < std::ssize(rows); ++index) {
        if (layout.indexOf(rows[index]) == index)
            continue;
        layout.removeWidget(rows[index]);
        layout.insertWidget(index, rows[index]);
        rows[index]->show();
    }
}

} // namespace

SettingsSection::SettingsSection(const QString& name, const QString& title, bool startsOpen)
    : heading_(new FoldButton(title, false)), advancedHeading_(new FoldButton(tr("Advanced"), true)),
      basic_(makeRowStack(nullptr)) {
    QVBoxLayout* layout = makeRowStack(this);
    layout->setContentsMargins(14, 8, 12, 9);
    QVBoxLayout* body = addFold(layout, heading_, name + "Section", startsOpen);
    body->addLayout(basic_);
    advanced_ = addFold(body, advancedHeading_, name + "Advanced", false);
    advancedHeading_->setAccessibleName(tr("%1, advanced").arg(title));
}

void SettingsSection::setRows(const std::vector<QWidget*>& basic, const std::vector<QWidget*>& advanced) {
    // A section with only advanced rows shows them directly, which saves a second click.
    placeRows(*basic_, basic.empty() ? advanced : basic);
    placeRows(*advanced_, basic.empty() ? basic : advanced);
    advancedHeading_->setVisible(!basic.empty() && !advanced.empty());
    setVisible(!basic.empty() || !advanced.empty());
}

void SettingsSection::reveal(const QWidget* widget) {
    if (isAncestorOf(widget))
        heading_->setChecked(true);
    if (advanced_->parentWidget()->isAncestorOf(widget))
        advancedHeading_->setChecked(true);
}

void SettingsSection::paintEvent(QPaintEvent* /*event*/) {
    QPainter(this).fillRect(0, height() - 1, width(), 1, theme().rule);
}

} // namespace headroom::ui
