#pragma once

#include "core/plan/plan_document.h"

namespace headroom {

/// The command that trains the plan inside a dry run: runtime/dry_run/python/headroom_plan_script, with the plan's
/// settings as its argument. Throws InputError if the plan is invalid.
std::vector<std::string> planScriptCommand(const PlanDocument& document);

} // namespace headroom
