#pragma once

#include "core/base/finding.h"
#include "core/plan/plan_document.h"

namespace headroom {

/// Sets the batch, also where a DeepSpeed config repeats it: DeepSpeed refuses figures that disagree.
std::vector<Fix::Edit> batchEdits(const PlanDocument& document, std::int64_t microBatch, std::int64_t accumulation,
                                  std::int64_t ranks);

PlanDocument withBatch(const PlanDocument& document, std::int64_t microBatch, std::int64_t accumulation,
                       std::int64_t ranks);

} // namespace headroom
