#pragma once

#include "ui/session/background_job.h"

#include <QString>

class QWidget;

namespace headroom::ui {

class Session;

/// Saves traces in the background. Faults are shown to the user.
class TraceSaver : public QObject {
    Q_OBJECT
public:
    TraceSaver(Session& session, QWidget* window);

    /// Asks where to save the trace of the snapshot that is in view, or else of the open plan or trace.
    void saveInteractively();
    /// Waits until every trace is written.
    void finish();

signals:
    void finished();

private:
    Session& session_;
    QWidget* window_;
    int underWay_ = 0;
};

} // namespace headroom::ui
