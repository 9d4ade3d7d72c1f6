#include "ui/session/file_watch.h"

#include "core/base/platform/text_file.h"
#include "ui/session/session.h"
#include "ui/widgets/text.h"

#include <QFileInfo>

namespace headroom::ui {

FileWatch::FileWatch(Session& session) : session_(session) {
    pause_.setSingleShot(true);
    pause_.setInterval(200); // editors write in several steps
    connect(&pause_, &QTimer::timeout, this, &FileWatch::check);
    connect(&watcher_, &QFileSystemWatcher::fileChanged, &pause_, qOverload<>(&QTimer::start));
    connect(&watcher_, &QFileSystemWatcher::directoryChanged, &pause_, qOverload<>(&QTimer::start));
    connect(&session, &Session::fileChanged, this, &FileWatch::follow);
}

void FileWatch::follow() {
    if (const QStringList watched = watcher_.files() + watcher_.directories(); !watched.isEmpty())
        watcher_.removePaths(watched);
    if (session_.file().empty())
        return known_.clear();
    // Watch the folder too: Qt stops watching a file when an editor saves by replacing it.
    const QFileInfo file(pathText(session_.file()));
    watcher_.addPaths({file.absoluteFilePath(), file.absolutePath()});
    known_ = readBytesUpTo(session_.file(), largestTextFile);
}

void FileWatch::check() {
    const std::string before = known_;
    follow();
    if (known_ != before)
        emit changedElsewhere();
}

} // namespace headroom::ui
