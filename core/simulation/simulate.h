#pragma once

#include "core/plan/plan.h"
#include "core/trace/trace.h"

#include <functional>

namespace headroom {

/// Plays the plan from load to save. Throws InputError for what the framework itself would refuse.
Trace simulate(const Plan& plan);

/// Plays one class of ranks after another, for as long as `goesOn` says so of those played so far.
Trace simulateWhile(const Plan& plan, const std::function<bool(const Trace&)>& goesOn);

/// One step's forward and backward passes with no framework around them: no weights, no state, and each gradient
/// dropped as it arrives. A run of the plan holds at least this beside what it keeps. Only the first and the last
/// stage of a pipeline are played.
std::vector<ProcessTrace> simulateBarePasses(const Plan& plan);

/// About how much of this program's own memory simulate() takes.
Bytes ledgerBytesOf(const Plan& plan);

} // namespace headroom
