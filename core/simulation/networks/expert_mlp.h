#pragma once

#include "core/plan/model/decoder.h"
#include "core/simulation/tensor.h"

namespace headroom::sim {

/// The routed experts of one block, as transformers' grouped_mm path runs them: every token's copies sorted by expert.
/// Follows transformers/integrations/moe.py: grouped_mm_experts_forward.
Tensor runExperts(const MlpSpec& mlp, const ModelSlice& slice, const BlockModules& modules, const Tensor& x);

} // namespace headroom::sim
