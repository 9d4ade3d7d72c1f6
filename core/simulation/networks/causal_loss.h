#pragma once

#include "core/plan/model/decoder.h"
#include "core/plan/plan.h"
#include "core/simulation/networks/network.h"

namespace headroom::sim {

/// The head and the loss that the plan asks for, from [batch, length, width] hidden states.
NetworkOutput headAndLoss(const Plan& plan, const Decoder& decoder, const Tensor& hidden, const Tensor& labels);

} // namespace headroom::sim
