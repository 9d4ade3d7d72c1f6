#pragma once

#include "core/plan/plan.h"

namespace headroom {

/// The plan as one pipeline stage's ranks see it: their slice of the model and of each sequence, on a cluster that
/// consists of the ranks which hold that same slice.
Plan planOfStage(const Plan& plan, int stage);

} // namespace headroom
