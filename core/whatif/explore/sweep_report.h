#pragma once

#include "core/whatif/explore/plan_limits.h"
#include "core/whatif/explore/sweep.h"

namespace headroom {

/// A row for each point of one axis, or a grid for two.
std::string sweepText(const Sweep& sweep);
std::string limitsText(const std::vector<PlanLimit>& limits);

/// What `headroom sweep --json` prints. Scripts depend on these: add keys, but never rename one.
Json sweepJson(const Sweep& sweep);
Json limitsJson(const std::vector<PlanLimit>& limits);

} // namespace headroom
