#include "core/plan/model/decoder_layout.h"
#include "core/plan/model/families/family_readers.h"

#include <fmt/core.h>

#include <algorithm>

namespace headroom {
namespace {

void readExperts(const ModelConfig& config, DecoderDraft& draft, const ExpertSpec& defaults) {
    ExpertSpec& experts = draft.layer.mlp.experts.emplace(defaults);
    experts.count = config.experts({"num_local_experts", "num_experts", "n_routed_experts"}, defaults.count);
    experts.perToken = config.size({"num_experts_per_tok", "experts_per_token"}, defaults.perToken);
    experts.width = defaults.width > 0 ? config.size("moe_intermediate_size", defaults.width) : draft.layer.mlp.width;
    if (experts.perToken > experts.count)
        config.refuse("num_experts_per_tok",
                      fmt::format("{} is more than the {} experts", experts.perToken, experts.count));
}

struct DeepSeekDefaults {
    DefaultDimensions dimensions;
    std::int64_t mlpWidth;
    ExpertSpec experts;
    std::int64_t sharedExperts;
    std::int64_t denseLayers;
};

Architecture readDeepSeek(const ModelConfig& config, const char* family, const DeepSeekDefaults& defaults) {
    DecoderDraft draft = readLlamaLike(config, defaults.dimensions, defaults.mlpWidth);
    readExperts(config, draft, defaults.experts);
    ExpertSpec& experts = *draft.layer.mlp.experts;
    experts.sharedWidth = checkedProduct(experts.width, config.count("n_shared_experts", defaults.sharedExperts));
    MixerSpec& mixer = draft.layer.mixer;
    mixer.kind = MixerKind::LatentAttention;
    mixer.rotation = Rotation::LeadingPart;
    mixer.rotary.width = config.size("qk_rope_head_dim", 64);
    mixer.headWidth = config.size("qk_nope_head_dim", 128) + mixer.rotary.width;
    mixer.latent = {config.isNull("q_lora_rank") ? 0 : config.size("q_lora_rank", 1536),
                    config.size("kv_lora_rank", 512), config.size("v_head_dim", 128)};
    mixer.names = latentAttentionNames(mixer.latent.queryRank > 0);
    readAttentionBias(config, draft);

    DecoderSpec spec = draft.stacked();
    const std::int64_t denseLayers = config.count("first_k_dense_replace", defaults.denseLayers);
    for (std::int64_t layer = 0; layer < std::min(denseLayers, draft.layerCount); ++layer)
        spec.layers[layer].mlp.experts.reset();
    return layOutDecoder(family, std::move(spec));
}

} // namespace

Architecture readMixtral(const ModelConfig& config) {
    DecoderDraft draft = mistralDraft(config, 0);
    readExperts(config, draft, {Router::Mixtral, 8, 2});
    return layOutDecoder("mixtral", draft.stacked());
}

Architecture readQwen3Moe(const ModelConfig& config) {
    DecoderDraft draft = readLlamaLike(config, {151936, 2048, 24, 32}, 6144);
    readGroupedHeads(config, draft, 4);
    readRotary(config, draft);
    readAttentionBias(config, draft);
    draft.layer.mixer.queryKeyNorm = QueryKeyNorm::BeforeTranspose;
    draft.layer.mixer.window = config.flag("use_sliding_window", false) ? readSlidingWindow(config, 4096) : 0;
    readExperts(config, draft, {Router::Qwen, 128, 8, 768});
    DecoderSpec spec = draft.stacked();
    const std::vector<std::int64_t> dense = config.counts("mlp_only_layers", {});
    const std::int64_t step = config.size("decoder_sparse_step", 1);
    for (std::int64_t layer = 0; layer < draft.layerCount; ++layer)
        if ((layer + 1) % step != 0 || std::count(dense.begin(), dense.end(), layer) > 0)
            spec.layers[layer].mlp.experts.reset();
    return layOutDecoder("qwen3_moe", std::move(spec));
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
    DecoderDraft draft = readLlamaLike(config, {201088, 2880, 36, 64}, 2880);
    readGroupedHeads(config, draft, 8, 64);
    readRotary(config, draft);
    readExperts(config, draft, {Router::GptOss, 128, 4});
    draft.layer.norm.kind = NormKind::Fp32Rms;
    readAttentionBias(config, draft, true);
    draft.layer.mixer.hasSinks = true;
    draft.model.code.matchesMegatronGpt = false;
    DecoderSpec spec = draft.stacked();
    const std::int64_t window = readSlidingWindow(config, 128);
    spec.windowsAlwaysMasked = {0, window};
    readLayerTypes(config, spec, window, [](std::int64_t layer) { return layer % 2 == 0; });
    Architecture architecture = layOutDecoder("gpt_oss", std::move(spec));
    architecture.hasSdpa = false;
    return architecture;
}

} // namespace headroom
