#pragma once

#include "core/plan/model/decoder.h"

namespace headroom {

/// Keeps a decoder's dimensions, and replaces its family's modules and code by those of Megatron's GPT.
/// Follows megatron/core/transformer/transformer_layer.py: TransformerLayer.
void useMegatronsModules(DecoderSpec& spec);

} // namespace headroom
