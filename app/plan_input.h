#pragma once

#include "app/command.h"
#include "core/plan/plan_document.h"

namespace headroom {

/// The files and options that describe a run, followed by the command's `own`. One of those replaces its namesake.
std::vector<Argument> withPlanArguments(const std::vector<Argument>& own);

/// The size given with --host-memory. Throws InputError naming that option.
Bytes givenHostMemory(const Arguments& arguments);

/// What --host-memory says.
enum class HostMemoryOption : std::uint8_t { SetsThePlans, IsTheCommands };

/// The plan that those arguments import to.
PlanDocument importedPlan(const Arguments& arguments, HostMemoryOption hostMemory = HostMemoryOption::SetsThePlans);

/// The same, but a plan file that needs no import is only opened and given the options' settings.
PlanDocument givenPlan(const Arguments& arguments, HostMemoryOption hostMemory = HostMemoryOption::SetsThePlans);

} // namespace headroom
