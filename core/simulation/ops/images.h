#pragma once

#include "core/simulation/tensor.h"

namespace headroom::sim {

// Images are [batch, channels, height, width].

/// Padded to keep the size, and then divided by the stride. cuDNN's workspace is not included.
/// Follows PyTorch's derivatives.yaml: convolution.
Tensor convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, std::int64_t stride = 1);
/// Follows PyTorch's derivatives.yaml: native_group_norm.
Tensor groupNorm(const Tensor& x, const Tensor& weight, const Tensor& bias, std::int64_t groups);
/// Nearest neighbour, to a square.
/// Follows PyTorch's derivatives.yaml: upsample_nearest2d.
Tensor upsample(const Tensor& x, std::int64_t side);
/// Follows PyTorch's derivatives.yaml: mse_loss.
Tensor meanSquaredError(const Tensor& x, const Tensor& target);

} // namespace headroom::sim
