#pragma once

#include "core/simulation/tensor.h"

namespace headroom::sim {

// Images are [batch, channels, height, width].

/// Padded to keep the size, and then divided by the stride. cuDNN's workspace is not included.
Tensor convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, std::int64_t stride = 1);
Tensor groupNorm(const Tensor& x, const Tensor& weight, const Tensor& bias, std::int64_t groups);
/// Nearest neighbour, to a square.
Tensor upsample(const Tensor& x, std::int64_t side);
Tensor meanSquaredError(const Tensor& x, const Tensor& target);

} // namespace headroom::sim
