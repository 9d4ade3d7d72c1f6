#include "tests/support/program.h"

#include "core/base/platform/text_file.h"

#include <QProcess>
#include <nlohmann/json.hpp>

namespace headroom::test {

Json ProgramResult::json() const {
    if (!Json::accept(output.toStdString()))
        qWarning("exit %d with no JSON: %s", exitCode, qPrintable(messages));
    return Json::parse(output.toStdString());
}

QString programPath(const QString& name) {
    return HEADROOM_PROGRAM_DIR "/" + name;
}

ProgramResult runProgram(const QString& path, const QStringList& arguments) {
    QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
    for (const char* name : {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"})
        environment.remove(name);
    QProcess process;
    process.setProcessEnvironment(environment);
    process.start(path, arguments);
    process.closeWriteChannel();
    // Sooner than Qt Test's own five minutes, which abort the suite without saying what hung.
    const bool exited = process.waitForFinished(240'000) && process.exitStatus() == QProcess::NormalExit;
    return {exited ? process.exitCode() : -1, process.readAllStandardOutput(), process.readAllStandardError()};
}

QString ScratchFolder::write(const QString& name, std::string_view content) const {
    writeFileAtomically(filePath(name).toStdString(), content);
    return filePath(name);
}

} // namespace headroom::test
