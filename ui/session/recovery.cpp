#include "ui/session/recovery.h"

#include "core/base/json_text.h"
#include "core/base/platform/text_file.h"
#include "ui/session/session.h"
#include "ui/widgets/text.h"

#include <QDir>
#include <QUuid>
#include <nlohmann/json.hpp>

namespace headroom::ui {
namespace {

/// The file, if it still holds what the work was started from. Otherwise saving the work to it would replace what
/// was put there since.
std::optional<PlanDocument> unchangedFile(const std::filesystem::path& file, const Json& savedThen) {
    try {
        const PlanDocument now = PlanDocument::open(file);
        return now == PlanDocument(savedThen) ? std::optional(now) : std::nullopt;
    } catch (const InputError&) {
        return {};
    }
}

} // namespace

Recovery::Recovery(Session& session, const QString& folder)
    : session_(session), folder_(folder),
      copy_(QDir(folder).filePath(QUuid::createUuid().toString(QUuid::Id128) + ".json")), lock_(copy_ + ".lock") {
    QDir().mkpath(folder);
    lock_.tryLock(0);
    pause_.setSingleShot(true);
    pause_.setInterval(300);
    connect(&pause_, &QTimer::timeout, this, &Recovery::writeCopy);
    connect(&session, &Session::documentChanged, &pause_, qOverload<>(&QTimer::start));
    connect(&session.history(), &QUndoStack::cleanChanged, &pause_, qOverload<>(&QTimer::start));
    connect(&session, &Session::fileChanged, this, &Recovery::writeCopy);
}

Recovery::~Recovery() {
    if (std::uncaught_exceptions() == 0)
        QFile::remove(copy_);
}

void Recovery::writeCopy() {
    if (!session_.isModified())
        return void(QFile::remove(copy_));
    std::vector<std::string> protectedFiles;
    for (const std::filesystem::path& file : session_.protectedFiles())
        protectedFiles.push_back(pathText(file).toStdString());
    try {
        writeFileAtomically(toPath(copy_),
                            formatJson({{"file", pathText(session_.file()).toStdString()},
                                        {"paths_from", pathText(session_.document().file()).toStdString()},
                                        {"saved", session_.saved() ? session_.saved()->json() : Json()},
                                        {"protected", protectedFiles},
                                        {"plan", session_.document().json()}}));
    } catch (const InputError& error) {
        qWarning("Unsaved work has no recovery copy: %s", error.what());
    }
}

bool Recovery::restore() {
    for (const QFileInfo& left : QDir(folder_).entryInfoList({"*.json"}, QDir::Files, QDir::Time)) {
        QLockFile owner(left.filePath() + ".lock");
        owner.setStaleLockTime(0); // only a dead process's lock is stale
        if (!owner.tryLock(0))
            continue;
        try {
            const Json copy = readJsonFile(toPath(left.filePath()));
            const std::filesystem::path file = toPath(toQt(copy.at("file").get<std::string>()));
            const PlanDocument work(copy.at("plan"), toPath(toQt(copy.value("paths_from", file.string()))));
            if (const std::optional<PlanDocument> saved = unchangedFile(file, copy.value("saved", Json()))) {
                session_.reset(*saved);
                session_.edit(work, tr("Recover Unsaved Work"));
            } else {
                session_.resetUnsaved(work);
            }
            for (const std::string& path : copy.value("protected", std::vector<std::string>()))
                session_.protect(toPath(toQt(path)));
        } catch (const std::exception& error) {
            qWarning("%s was left as it is: %s", qPrintable(left.filePath()), error.what());
            continue;
        }
        writeCopy();
        if (QFile::exists(copy_) || !session_.isModified())
            QFile::remove(left.filePath());
        return true;
    }
    return false;
}

} // namespace headroom::ui
