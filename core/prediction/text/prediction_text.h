#pragma once

#include "core/plan/plan.h"
#include "core/prediction/prediction.h"

namespace headroom {

/// What `headroom predict` prints: the answer, then the figures behind it. A trace may have no plan.
std::string predictionText(const std::optional<Plan>& plan, const Prediction& prediction);

/// Wrapped paragraphs, each led by its severity; empty if there are none.
std::string findingsText(const std::vector<Finding>& findings);

/// A row for each device and host.
std::string overviewTable(const Prediction& prediction);

} // namespace headroom
