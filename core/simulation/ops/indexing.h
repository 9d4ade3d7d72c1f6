#pragma once

#include "core/simulation/tensor.h"

namespace headroom::sim {

/// x[indices] along the first axis.
Tensor takeRows(const Tensor& x, const Tensor& indices);
/// The `count` largest along the last axis, and their indices.
std::array<Tensor, 2> largestOf(const Tensor& x, std::int64_t count);
/// Zeroes some rows in a copy, or else in place. Either way the gradient is a copy.
Tensor maskRows(const Tensor& x, bool inPlace = false);
/// Adds up each run of `count` rows.
Tensor sumRuns(const Tensor& x, std::int64_t count);
/// Two views along the last axis, whose gradients are joined in one step.
std::array<Tensor, 2> splitLast(const Tensor& x, std::int64_t firstWidth);
/// What a collective gives in exchange for x, with `length` entries along an axis. The gradient is exchanged back.
Tensor exchange(Name name, const Tensor& x, int axis, std::int64_t length);

} // namespace headroom::sim
