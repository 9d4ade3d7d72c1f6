#pragma once

#include "core/plan/model/decoder.h"
#include "runtime/train/tensor.h"

namespace headroom::runtime {

/// What the model hands to each block beside the hidden states. Any may be undefined.
struct BlockContext {
    Tensor mask;
    Tensor cos;
    Tensor sin;
};

/// The inside of one Llama-style or GPT-2-style block.
Tensor runBlock(const LayerSpec& layer, const BlockModules& modules, const Tensor& x, const BlockContext& context);

} // namespace headroom::runtime
