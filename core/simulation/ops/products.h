#pragma once

#include "core/simulation/tensor.h"

namespace headroom::sim {

enum class WeightOrder : std::uint8_t { OutByIn, InByOut };

/// The bias may be undefined. With several `shares`, x is one of them along its second axis, and the others are
/// gathered for each pass but not kept.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias, WeightOrder order = WeightOrder::OutByIn,
              int shares = 1);
/// Each run of rows through its own matrix of a stack.
Tensor groupedLinear(const Tensor& rows, const Tensor& weights, WeightOrder order);

/// torch.matmul on stacks of matrices. An operand whose leading axes cannot be folded into one is copied.
Tensor matmul(const Tensor& a, const Tensor& b);

Tensor embedding(const Tensor& indices, const Tensor& table);

} // namespace headroom::sim
