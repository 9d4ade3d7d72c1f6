#pragma once

#include "core/plan/plan_document.h"

#include <QLockFile>
#include <QObject>
#include <QTimer>

namespace headroom::ui {

class Session;

/// Keeps a copy of unsaved work on disk for as long as it is unsaved, so that a crash loses none of it.
class Recovery : public QObject {
    Q_OBJECT
public:
    Recovery(Session& session, const QString& folder);
    /// Removes the copy, unless an exception is ending the program.
    ~Recovery() override;

    /// Opens the newest work that a crashed window left behind: as an unsaved edit of its file, or untitled if that
    /// file has changed since. False if there is none.
    bool restore();

private:
    void writeCopy();

    Session& session_;
    QString folder_;
    QString copy_;
    QLockFile lock_; ///< tells other windows that this one is alive
    QTimer pause_;
};

} // namespace headroom::ui
