#include "ui/files/trace_saver.h"

#include "core/configs/portable_trace.h"
#include "core/trace/trace_file.h"
#include "ui/session/session.h"
#include "ui/widgets/messages.h"
#include "ui/widgets/text.h"

#include <QEventLoop>
#include <QWidget>

namespace headroom::ui {

TraceSaver::TraceSaver(Session& session, QWidget* window) : QObject(window), session_(session), window_(window) {}

void TraceSaver::saveInteractively() {
    std::function<Trace()> makeTrace = session_.snapshotInView();
    const QString title = makeTrace ? tr("Save the Snapshot's Trace") : tr("Save Trace");
    if (!makeTrace) {
        if (!reportingErrors(window_, tr("Mend the settings first."), [this] { session_.checkIsValid(); }))
            return;
        makeTrace = [run = session_.run()] { return portableTrace(run); };
    }
    const QString path = askForSaveFile(window_, title, unusedPath("run", ".trace"), {tr("Traces (*.trace)")});
    if (path.isEmpty())
        return;
    rememberFolderOf(path);

    // Each trace gets its own job, because starting a job again would cancel the one before it.
    auto* job = new BackgroundJob(this);
    ++underWay_;
    const auto end = [this, job] {
        job->deleteLater();
        --underWay_;
        emit finished();
    };
    job->start(
        [makeTrace, file = toPath(path)](const JobContext&) {
            saveTrace(makeTrace(), file);
            return true;
        },
        [end](bool) { end(); },
        [this, end](const InputError& error) {
            showFault(window_, tr("The trace was not saved."), toQt(error.what()));
            end();
        });
}

void TraceSaver::finish() {
    QEventLoop loop;
    connect(this, &TraceSaver::finished, &loop, &QEventLoop::quit);
    while (underWay_ > 0)
        loop.exec(QEventLoop::ExcludeUserInputEvents);
}

} // namespace headroom::ui
