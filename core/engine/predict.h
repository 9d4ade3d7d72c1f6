#pragma once

#include "core/plan/plan.h"
#include "core/prediction/prediction.h"

namespace headroom {

/// Simulates the plan and judges every device and host. Thread-safe. Throws InputError.
Prediction predict(const Plan& plan);

} // namespace headroom
