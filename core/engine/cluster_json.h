#pragma once

#include "core/plan/plan_document.h"

namespace headroom {

/// As a plan's "cluster", with only what the catalogue does not already say.
Json clusterJson(const Cluster& cluster);

/// Reads only "cluster", so the rest of the plan may be missing. Throws InputError.
Cluster clusterOf(const PlanDocument& document);

} // namespace headroom
