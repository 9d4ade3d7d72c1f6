#pragma once

#include "core/whatif/explore/framework_switch.h"

namespace headroom {

std::vector<Fix::Edit> editsOf(const Route& route);

/// Ways to every strategy and parallel layout worth trying, without offload unless the plan has it. The first is
/// empty. `neutral` is the plan under the premise, with a strategy that takes any model and cluster.
std::vector<Route> strategyRoutes(const StartingPlan& origin, const Premise& premise, const Plan& neutral,
                                  const Locks& locks);

/// Nothing if the plan keeps all of its state on the GPUs.
std::optional<Fix> offloadRemoval(const Plan& plan);

/// Other sizes for the buckets or chunks of the plan's strategy.
std::vector<Fix> bucketChoices(const Plan& plan);

} // namespace headroom
