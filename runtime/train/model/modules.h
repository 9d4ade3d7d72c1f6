#pragma once

#include "core/plan/model/decoder.h"
#include "runtime/train/tensor.h"

namespace headroom::runtime {

Tensor callLinear(ModuleId module, const Tensor& x);
Tensor callEmbedding(ModuleId module, const Tensor& indices);
/// Over runs of the norm's own width. The input itself if the module is None.
Tensor callNorm(ModuleId module, const Tensor& x, const NormSpec& norm);
Tensor activate(const Tensor& x, Activation activation);

/// The parameter's first values, into a tensor of its size. They depend on the seed alone.
void initialise(const Tensor& target, ParameterId parameter);

} // namespace headroom::runtime
