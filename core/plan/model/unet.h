#pragma once

#include "core/plan/model/architecture.h"

namespace headroom {

/// diffusers' UNet2DConditionModel.
struct Unet : Topology {
    struct Residual {
        ModuleId block;
        ModuleId firstNorm;
        ModuleId firstConvolution;
        ModuleId timeProjection;
        ModuleId secondNorm;
        ModuleId secondConvolution;
        ModuleId shortcut = ModuleId::None;
    };
    struct Attention {
        ModuleId norm;
        ModuleId module;
        ModuleId query;
        ModuleId key;
        ModuleId value;
        ModuleId output;
    };
    struct TransformerBlock {
        ModuleId block;
        Attention own;
        Attention onText;
        ModuleId mlpNorm;
        ModuleId up;
        ModuleId down;
    };
    struct Transformer {
        ModuleId module;
        ModuleId norm;
        ModuleId projectIn;
        std::vector<TransformerBlock> blocks;
        ModuleId projectOut;
        std::int64_t heads = 1;
    };
    /// The blocks at one resolution. A transformer, if there is one for it, follows each residual block.
    struct Level {
        ModuleId module;
        std::vector<Transformer> transformers;
        std::vector<Residual> residuals;
        ModuleId resampler = ModuleId::None;
    };

    static constexpr std::int64_t pixelsPerLatent = 8; ///< what Stable Diffusion's VAE divides each side by
    static constexpr std::int64_t textTokens = 77;

    std::int64_t textWidth = 0;
    std::int64_t normGroups = 32;
    ModuleId convolutionIn = ModuleId::None;
    std::vector<std::array<ModuleId, 2>> embeddings; ///< of the time, and in SDXL of the size and the pooled text
    std::vector<Level> down;
    std::vector<Level> up;
    Level middle;
    ModuleId normOut = ModuleId::None;
    ModuleId convolutionOut = ModuleId::None;
};

} // namespace headroom
