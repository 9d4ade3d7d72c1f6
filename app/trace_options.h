#pragma once

#include "app/command.h"
#include "core/engine/answer.h"

namespace headroom {

/// The --save-trace option. Give the command forceFlag() too.
Argument saveTraceOption();

/// Throws InputError if --save-trace names an input, or another file than a trace without --force.
void checkTraceOutput(const Arguments& arguments);

/// The trace of `run` on the hardware that --gpus and --host-memory give. Throws InputError naming the option.
GivenRun onGivenHardware(GivenRun run, const Arguments& arguments);

/// The run that withPlanArguments() describe: a trace, or else givenPlan().
GivenRun givenRun(const Arguments& arguments);

} // namespace headroom
