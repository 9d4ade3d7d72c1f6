#pragma once

#include "core/plan/model/decoder.h"

namespace headroom {

/// BERT with its masked-language head, or T5 with its decoder.
struct Encoder : Topology {
    struct Attention {
        ModuleId module = ModuleId::None;
        ModuleId query;
        ModuleId key;
        ModuleId value;
        ModuleId output;
        ModuleId norm;
    };
    struct Layer {
        ModuleId block;
        Attention own;
        Attention onEncoder; ///< a decoder's
        ModuleId gate = ModuleId::None;
        ModuleId up;
        ModuleId down;
        ModuleId mlpNorm;
    };
    struct Stack {
        ModuleId embedding;
        ModuleId relativePositions = ModuleId::None;
        std::vector<Layer> layers;
        ModuleId finalNorm = ModuleId::None;
    };

    std::int64_t heads = 1;
    NormKind norm = NormKind::Layer; ///< BERT's follows each sum, and T5's comes before each branch
    Activation activation = Activation::Gelu;
    double dropout = 0;
    double attentionDropout = 0;

    std::vector<Stack> stacks; ///< the encoder, and the decoder if there is one
    std::vector<ModuleId> addedEmbeddings;
    ModuleId embeddingNorm = ModuleId::None;
    ModuleId headTransform = ModuleId::None;
    ModuleId headNorm = ModuleId::None;
    ModuleId head = ModuleId::None;
};

} // namespace headroom
