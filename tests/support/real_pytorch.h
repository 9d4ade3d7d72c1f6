#pragma once

#include "tests/support/program.h"

namespace headroom::test {

/// The environment with PyTorch: $HEADROOM_TEST_PYTHON, which packaging/test.sh sets. Empty if there is none.
QString pythonEnvironment();
inline constexpr const char* noPythonReason = "HEADROOM_TEST_PYTHON names no environment; packaging/test.sh makes one";

/// A script of tests/dry_run/scripts.
QString dryRunScript(const QString& name);

/// `headroom dry-run --json OPTIONS -- COMMAND` in that environment.
ProgramResult dryRun(const QStringList& options, const QStringList& command = {});

/// The message of a prediction's finding; empty if it has none with this id.
QString findingIn(const Json& prediction, const char* id);

} // namespace headroom::test
