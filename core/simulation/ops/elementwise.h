#pragma once

#include "core/simulation/tensor.h"

namespace headroom::sim {

/// A new tensor laid out as an element-wise kernel would lay out its result. It is not on the tape.
Tensor resultLike(Name name, const Tensor& x);

/// The same tensor if it has that type already.
Tensor cast(const Tensor& x, DType type);

/// The cast that autocast applies before a matrix product, from its cache for a trained fp32 weight.
Tensor autocastDown(const Tensor& x);

/// The cast that CUDA's autocast applies before an operator that it runs in fp32.
Tensor autocastUp(const Tensor& x);

Tensor add(const Tensor& a, const Tensor& b);
Tensor addInPlace(const Tensor& a, const Tensor& b);
Tensor multiply(const Tensor& a, const Tensor& b);

/// Plus a Python number.
Tensor shift(const Tensor& x);

/// Times or divided by a Python number, or negated.
Tensor scale(const Tensor& x);
Tensor scaleInPlace(const Tensor& x);

/// A one-kernel function whose derivative needs nothing of its own, such as a rotation.
Tensor mapLinearly(Name name, const Tensor& x);
/// To a constant exponent.
Tensor power(const Tensor& x);
Tensor reciprocalRoot(const Tensor& x);

/// A one-kernel function whose derivative needs its input, such as SiLU and GELU.
Tensor mapSavingInput(Name name, const Tensor& x);

/// A one-kernel function whose derivative needs its result, such as ReLU, tanh and sigmoid.
Tensor mapSavingResult(Name name, const Tensor& x);

/// CUDA's, with its one-byte mask. Nothing happens at rate zero or in evaluation.
Tensor dropout(const Tensor& x, double rate);

/// Keeps the axis.
Tensor meanOfLastAxis(const Tensor& x);

/// Undoes a broadcast. It is not on the tape.
Tensor sumTo(const Tensor& x, const Shape& shape);

} // namespace headroom::sim
