#pragma once

#include "core/simulation/tensor.h"

namespace headroom::sim {

enum class WeightOrder : std::uint8_t { OutByIn, InByOut };

/// The bias may be undefined. With several `shares`, x is one of them along its second axis, and the others are
/// gathered for each pass but not kept.
/// Follows PyTorch's derivatives.yaml: addmm, mm.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias, WeightOrder order = WeightOrder::OutByIn,
              int shares = 1);
/// Multiplies each expert's rows by that expert's matrix, in one kernel.
/// Follows transformers/integrations/moe.py: _grouped_linear.
Tensor groupedLinear(const Tensor& rows, const Tensor& weights, WeightOrder order);

/// torch.matmul on stacks of matrices. An operand whose leading axes cannot be folded into one is copied.
/// Follows PyTorch's derivatives.yaml: bmm.
Tensor matmul(const Tensor& a, const Tensor& b);

/// Follows PyTorch's derivatives.yaml: embedding.
Tensor embedding(const Tensor& indices, const Tensor& table);

} // namespace headroom::sim
