#pragma once

#include "core/simulation/tensor.h"

namespace headroom::sim {

/// Over the last axis. The weight and bias may be undefined.
Tensor layerNorm(const Tensor& x, const Tensor& weight, const Tensor& bias);

/// Over the last axis, in the given type, or else in the input's (fp32 under autocast).
Tensor softmax(const Tensor& x, std::optional<DType> type = std::nullopt);

/// The mean loss of [tokens, vocabulary] scores.
Tensor crossEntropy(const Tensor& scores, const Tensor& targets);

} // namespace headroom::sim
