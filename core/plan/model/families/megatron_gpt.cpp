#include "core/base/spelling.h"
#include "core/plan/model/decoder_layout.h"
#include "core/plan/model/families/family_readers.h"
#include "core/plan/model/megatron_modules.h"

#include <fmt/format.h>

namespace headroom {

/// This is not a family of transformers: its keys and their defaults are Megatron-LM's own arguments.
Architecture readMegatronGpt(const ModelConfig& config) {
    DecoderDraft draft =
        readDimensions(config, {50257, 1024, 24, 16, !config.flag("untie_embeddings_and_output_weights", false)});
    draft.layerCount = config.layers("num_layers", draft.layerCount);
    draft.layer.mixer.keyValueHeads = config.size("num_query_groups", draft.layer.mixer.heads);
    config.requireMultiple("num_attention_heads", draft.layer.mixer.heads, "num_query_groups",
                           draft.layer.mixer.keyValueHeads);
    draft.layer.mixer.headWidth = config.size("kv_channels", draft.layer.mixer.headWidth);
    const bool gated = config.flag("swiglu", false);
    if (!gated)
        draft.layer.mlp.names = earlyMegatronMlpNames();
    draft.layer.mlp.width =
        config.size("ffn_hidden_size",
                    gated ? std::max<std::int64_t>(8 * draft.model.width / 3 / 64, 1) * 64 : 4 * draft.model.width);
    const auto isSecondOf = [&](const char* key, const std::string& first, const std::string& second) {
        const std::string written = config.text(key, first);
        if (lowerCase(written) != lowerCase(first) && lowerCase(written) != lowerCase(second))
            config.refuse(key, fmt::format(R"(must be "{}" or "{}", not "{}")", first, second, written));
        return lowerCase(written) == lowerCase(second);
    };
    draft.layer.norm.kind = isSecondOf("normalization", "LayerNorm", "RMSNorm") ? NormKind::FusedRms : NormKind::Layer;
    draft.model.positions =
        isSecondOf("position_embedding_type", "learned_absolute", "rope") ? Positions::Rotary : Positions::Learned;
    draft.model.positionTableRows =
        draft.model.positions == Positions::Learned ? config.size("max_position_embeddings", 2048) : 0;
    draft.layer.mixer.queryKeyValueBias = draft.layer.mixer.outputBias = draft.layer.mlp.bias =
        !config.flag("disable_bias_linear", false);
    draft.model.embeddingDropout = draft.layer.residualDropout = config.fraction("hidden_dropout", 0.1);
    draft.layer.mixer.dropout = config.fraction("attention_dropout", 0.1);
    if (const std::int64_t experts = config.experts("num_experts", 0); experts > 0) {
        draft.layer.mlp.experts = {Router::Mixtral, experts, config.size("moe_router_topk", 2),
                                   config.size("moe_ffn_hidden_size", draft.layer.mlp.width)};
        if (draft.layer.mlp.experts->perToken > experts)
            config.refuse("moe_router_topk",
                          fmt::format("{} is more than the {} experts", draft.layer.mlp.experts->perToken, experts));
    }
    DecoderSpec spec = draft.stacked();
    useMegatronsModules(spec);
    Architecture architecture = layOutDecoder("megatron_gpt", std::move(spec));
    if (draft.model.positions == Positions::Learned)
        architecture.longestSequence = draft.model.positionTableRows;
    return architecture;
}

} // namespace headroom
