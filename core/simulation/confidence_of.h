#pragma once

#include "core/plan/plan.h"
#include "core/trace/confidence.h"

namespace headroom {

/// The group of published runs that a plan is judged by, such as "fsdp1" or "deepspeed, stage 3".
std::string planKindOf(const Plan& plan);

/// From resources/error-ranges.json. `findings` are all of the plan's, since some say what is not modelled.
Confidence confidenceOf(const Plan& plan, const std::vector<Finding>& findings);

} // namespace headroom
