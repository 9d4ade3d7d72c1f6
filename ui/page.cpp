#include "ui/page.h"

#include "ui/session/session.h"
#include "ui/widgets/text.h"

#include <QAction>

namespace headroom::ui {

void enableOnlyWithPlan(QAction* action, Session& session) {
    QObject::connect(&session, &Session::documentOpened, action, [action, &session] {
        action->setEnabled(session.hasPlan());
        action->setToolTip(session.hasPlan() ? QString() : noPlanReason());
    });
}

Page::Page(Session& session, const QString& title) : session_(session) {
    setWindowTitle(title);
    setAccessibleName(title);
}

void Page::greyWhileStale(QWidget* widget) const {
    connect(&session_, &Session::validityChanged, widget, [this, widget] { widget->setEnabled(!session_.error()); });
}

} // namespace headroom::ui
