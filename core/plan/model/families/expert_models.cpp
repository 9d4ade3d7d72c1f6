#include "core/plan/model/decoder_layout.h"
#include "core/plan/model/families/family_readers.h"

#include <fmt/core.h>

#include <algorithm>

namespace headroom {
namespace {

void readExperts(const ModelConfig& config, DecoderSpec& spec, const ExpertSpec& defaults) {
    ExpertSpec& experts = spec.experts = defaults;
    experts.count = config.experts({"num_local_experts", "num_experts", "n_routed_experts"}, defaults.count);
    experts.perToken = config.size({"num_experts_per_tok", "experts_per_token"}, defaults.perToken);
    experts.width = defaults.width > 0 ? config.size("moe_intermediate_size", defaults.width) : spec.mlpWidth;
    if (experts.perToken > experts.count)
        config.refuse("num_experts_per_tok",
                      fmt::format("{} is more than the {} experts", experts.perToken, experts.count));
    experts.inLayer.assign(spec.layers, true);
}

struct DeepSeekDefaults {
    DefaultDimensions dimensions;
    std::int64_t mlpWidth;
    ExpertSpec experts;
    std::int64_t sharedExperts;
    std::int64_t denseLayers;
};

Architecture readDeepSeek(const ModelConfig& config, const char* family, const DeepSeekDefaults& defaults) {
    DecoderSpec spec = readLlamaLike(config, defaults.dimensions, defaults.mlpWidth);
    readExperts(config, spec, defaults.experts);
    spec.experts.sharedWidth =
        checkedProduct(spec.experts.width, config.count("n_shared_experts", defaults.sharedExperts));
    std::fill_n(spec.experts.inLayer.begin(),
                std::min(spec.layers, config.count("first_k_dense_replace", defaults.denseLayers)), false);
    spec.positions = Positions::Rotary;
    spec.rotaryWidth = config.size("qk_rope_head_dim", 64);
    spec.headWidth = config.size("qk_nope_head_dim", 128) + spec.rotaryWidth;
    spec.latent = {config.isNull("q_lora_rank") ? 0 : config.size("q_lora_rank", 1536),
                   config.size("kv_lora_rank", 512), config.size("v_head_dim", 128)};
    spec.queryKeyValueBias = spec.attentionOutputBias = config.flag("attention_bias", false);
    return layOutDecoder(family, spec);
}

} // namespace

Architecture readMixtral(const ModelConfig& config) {
    DecoderSpec spec = mistralSpec(config, 0);
    readExperts(config, spec, {Router::Mixtral, 8, 2});
    return layOutDecoder("mixtral", spec);
}

Architecture readQwen3Moe(const ModelConfig& config) {
    DecoderSpec spec = readLlamaLike(config, {151936, 2048, 24, 32}, 6144);
    readGroupedHeads(config, spec, 4);
    readRotary(config, spec);
    spec.queryKeyValueBias = spec.attentionOutputBias = config.flag("attention_bias", false);
    spec.queryKeyNorm = true;
    spec.slidingWindow = config.flag("use_sliding_window", false) ? readSlidingWindow(config, 4096) : 0;
    spec.layerSlides.assign(spec.layers, spec.slidingWindow > 0);
    readExperts(config, spec, {Router::Qwen, 128, 8, 768});
    const std::vector<std::int64_t> dense = config.counts("mlp_only_layers", {});
    const std::int64_t step = config.size("decoder_sparse_step", 1);
    for (std::int64_t layer = 0; layer < spec.layers; ++layer)
        spec.experts.inLayer[layer] = (layer + 1) % step == 0 && std::count(dense.begin(), dense.end(), layer) == 0;
    return layOutDecoder("qwen3_moe", spec);
}

Architecture readDeepSeekV2(const ModelConfig& config) {
    return readDeepSeek(config, "deepseek_v2",
                        {{102400, 4096, 32, 32}, 11008, {Router::DeepSeekV2, 64, 6, 1407}, 2, 0});
}

Architecture readDeepSeekV3(const ModelConfig& config) {
    return readDeepSeek(config, "deepseek_v3",
                        {{129280, 7168, 61, 128}, 18432, {Router::DeepSeekV3, 256, 8, 2048}, 1, 3});
}

Architecture readGptOss(const ModelConfig& config) {
    DecoderSpec spec = readLlamaLike(config, {201088, 2880, 36, 64}, 2880);
    readGroupedHeads(config, spec, 8, 64);
    readRotary(config, spec);
    readExperts(config, spec, {Router::GptOss, 128, 4});
    spec.norm = NormKind::Fp32Rms;
    spec.queryKeyValueBias = spec.attentionOutputBias = config.flag("attention_bias", true);
    spec.attentionSinks = spec.buildsEveryMask = true;
    spec.slidingWindow = readSlidingWindow(config, 128);
    for (std::int64_t layer = 0; layer < spec.layers; ++layer)
        spec.layerSlides[layer] = spec.slidingWindow > 0 && layer % 2 == 0;
    readLayerTypes(config, spec);
    Architecture architecture = layOutDecoder("gpt_oss", spec);
    architecture.hasSdpa = false;
    return architecture;
}

} // namespace headroom
