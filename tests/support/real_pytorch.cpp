#include "tests/support/real_pytorch.h"

#include "tests/support/paths.h"

#include <nlohmann/json.hpp>

namespace headroom::test {

QString pythonEnvironment() {
    return qEnvironmentVariable("HEADROOM_TEST_PYTHON");
}

QString dryRunScript(const QString& name) {
    return QString::fromStdString(sourcePath("tests/dry_run/scripts")) + '/' + name;
}

ProgramResult dryRun(const QStringList& options, const QStringList& command) {
    return runHeadroom(QStringList{"dry-run", "--json", "--python", pythonEnvironment()} + options +
                       (command.isEmpty() ? command : QStringList("--") + command));
}

QString findingIn(const Json& prediction, const char* id) {
    for (const Json& finding : prediction.at("findings"))
        if (finding.at("id") == id)
            return QString::fromStdString(finding.at("message"));
    return {};
}

} // namespace headroom::test
