#include "core/base/spelling.h"
#include "core/plan/model/decoder_layout.h"
#include "core/plan/model/families/family_readers.h"

#include <fmt/format.h>

namespace headroom {

/// No transformers family: its keys and their defaults are Megatron-LM's own arguments.
Architecture readMegatronGpt(const ModelConfig& config) {
    DecoderSpec spec = readDimensions(
        config, Dialect::Phi3, {50257, 1024, 24, 16, !config.flag("untie_embeddings_and_output_weights", false)});
    spec.naming = Naming::Megatron;
    spec.layers = config.layers("num_layers", spec.layers);
    spec.layerSlides.assign(spec.layers, false);
    spec.keyValueHeads = config.size("num_query_groups", spec.heads);
    config.requireMultiple("num_attention_heads", spec.heads, "num_query_groups", spec.keyValueHeads);
    spec.rotaryWidth = spec.headWidth = config.size("kv_channels", spec.headWidth);
    spec.gatedMlp = config.flag("swiglu", false);
    spec.activation = spec.gatedMlp ? Activation::Silu : Activation::Gelu;
    spec.mlpWidth = config.size(
        "ffn_hidden_size", spec.gatedMlp ? std::max<std::int64_t>(8 * spec.width / 3 / 64, 1) * 64 : 4 * spec.width);
    const auto isSecondOf = [&](const char* key, const std::string& first, const std::string& second) {
        const std::string written = config.text(key, first);
        if (lowerCase(written) != lowerCase(first) && lowerCase(written) != lowerCase(second))
            config.refuse(key, fmt::format(R"(must be "{}" or "{}", not "{}")", first, second, written));
        return lowerCase(written) == lowerCase(second);
    };
    spec.norm = isSecondOf("normalization", "LayerNorm", "RMSNorm") ? NormKind::FusedRms : NormKind::Layer;
    spec.positions =
        isSecondOf("position_embedding_type", "learned_absolute", "rope") ? Positions::Rotary : Positions::Learned;
    spec.positionTableRows = spec.positions == Positions::Learned ? config.size("max_position_embeddings", 2048) : 0;
    spec.queryKeyValueBias = spec.attentionOutputBias = spec.mlpBias = !config.flag("disable_bias_linear", false);
    spec.embeddingDropout = spec.residualDropout = config.fraction("hidden_dropout", 0.1);
    spec.attentionDropout = config.fraction("attention_dropout", 0.1);
    if (const std::int64_t experts = config.experts("num_experts", 0); experts > 0) {
        spec.experts = {Router::Mixtral,
                        experts,
                        config.size("moe_router_topk", 2),
                        config.size("moe_ffn_hidden_size", spec.mlpWidth),
                        0,
                        std::vector(spec.layers, true)};
        if (spec.experts.perToken > experts)
            config.refuse("moe_router_topk",
                          fmt::format("{} is more than the {} experts", spec.experts.perToken, experts));
    }
    Architecture architecture = layOutDecoder("megatron_gpt", spec);
    if (spec.positions == Positions::Learned)
        architecture.longestSequence = spec.positionTableRows;
    return architecture;
}

} // namespace headroom
