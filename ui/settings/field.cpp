#include "ui/settings/field.h"

#include "ui/session/session.h"
#include "ui/theme/flat_style.h"
#include "ui/widgets/text.h"

#include <QKeyEvent>
#include <QLabel>
#include <QVBoxLayout>

namespace headroom::ui {

Field::Field(Session& session) : session_(session), layout_(new QVBoxLayout(this)), cause_(plainLabel()) {
    layout_->setContentsMargins({});
    layout_->setSpacing(4);
    cause_->setForegroundRole(QPalette::BrightText);
    cause_->setFont(scaledFont(font(), 0.92));
    cause_->setWordWrap(true);
    cause_->setMinimumWidth(1);
    cause_->hide();
    layout_->addWidget(cause_);
}

void Field::showFault(QWidget* control, const QString& cause) {
    for (const auto& [key, each] : controls_) {
        if (each->property(FlatStyle::invalidProperty).toBool() != (each == control)) {
            each->setProperty(FlatStyle::invalidProperty, each == control);
            each->update();
        }
        each->setAccessibleDescription(each == control ? cause : QString());
    }
    cause_->setText(cause);
    cause_->setVisible(control != nullptr);
}

void Field::addContent(QLayout* content) {
    layout_->insertLayout(layout_->count() - 1, content);
}

void Field::addControl(const std::string& key, QWidget* control, const QString& accessibleName) {
    controls_[key] = control;
    control->setObjectName(toQt(key));
    control->setAccessibleName(accessibleName);
    control->setFocusPolicy(Qt::StrongFocus); // the mouse wheel must not focus it
    control->setAcceptDrops(false);           // a dropped file goes to the window
    control->installEventFilter(this);
}

void Field::removeControl(QWidget* control) {
    std::erase_if(controls_, [control](const auto& entry) { return entry.second == control; });
    control->setObjectName({});
}

bool Field::eventFilter(QObject* watched, QEvent* event) {
    if (event->type() == QEvent::FocusOut)
        session_.endTyping();
    // Undo and redo belong to the plan's history, not to a text box's own.
    if (event->type() == QEvent::ShortcutOverride) {
        const auto* key = static_cast<QKeyEvent*>(event);
        if (key->matches(QKeySequence::Undo) || key->matches(QKeySequence::Redo))
            return true;
    }
    return QWidget::eventFilter(watched, event);
}

} // namespace headroom::ui
