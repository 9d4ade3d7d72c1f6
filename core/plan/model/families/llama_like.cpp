#include "core/plan/model/decoder_layout.h"
#include "core/plan/model/families/family_readers.h"

namespace headroom {
namespace {

void readAttentionBias(const ModelConfig& config, DecoderSpec& spec) {
    spec.queryKeyValueBias = spec.attentionOutputBias = config.flag("attention_bias", false);
}

void slideEveryLayer(const ModelConfig& config, DecoderSpec& spec, std::int64_t defaultWindow) {
    spec.slidingWindow = readSlidingWindow(config, defaultWindow);
    spec.layerSlides.assign(spec.layers, spec.slidingWindow > 0);
}

DecoderSpec llamaSpec(const ModelConfig& config) {
    DecoderSpec spec = readLlamaLike(config, {32000, 4096, 32, 32}, 11008);
    config.requireMultiple("hidden_size", spec.width, "attention heads", spec.heads);
    readGroupedHeads(config, spec);
    readRotary(config, spec);
    readAttentionBias(config, spec);
    spec.mlpBias = config.flag("mlp_bias", false);
    return spec;
}

DecoderSpec qwenSpec(const ModelConfig& config, std::int64_t defaultHeadWidth) {
    DecoderSpec spec = readLlamaLike(config, {151936, 4096, 32, 32}, 22016);
    readGroupedHeads(config, spec, 32, defaultHeadWidth);
    readRotary(config, spec);
    spec.slidingWindow = config.flag("use_sliding_window", false) ? readSlidingWindow(config, 4096) : 0;
    for (std::int64_t layer = config.count("max_window_layers", 28); layer < spec.layers; ++layer)
        spec.layerSlides[layer] = spec.slidingWindow > 0;
    readLayerTypes(config, spec);
    return spec;
}

DecoderSpec gemmaSpec(const ModelConfig& config, std::int64_t vocabulary, std::int64_t fullLayerPeriod) {
    DecoderSpec spec = readLlamaLike(config, {vocabulary, 2304, 26, 8, true}, 9216);
    readGroupedHeads(config, spec, 4, 256);
    readRotary(config, spec);
    readAttentionBias(config, spec);
    if (config.flag("use_bidirectional_attention", false))
        config.refuse("use_bidirectional_attention", "bidirectional attention is not supported");
    spec.activation = readActivation(config, "hidden_activation", "gelu_pytorch_tanh");
    spec.norm = NormKind::GemmaRms;
    spec.normsAfterBranches = spec.scalesEmbeddings = spec.buildsEveryMask = true;
    spec.slidingWindow = readSlidingWindow(config, 4096);
    for (std::int64_t layer = 0; layer < spec.layers; ++layer)
        spec.layerSlides[layer] = spec.slidingWindow > 0 && (layer + 1) % fullLayerPeriod != 0;
    readLayerTypes(config, spec);
    return spec;
}

} // namespace

DecoderSpec readLlamaLike(const ModelConfig& config, const DefaultDimensions& defaults, std::int64_t mlpWidth) {
    DecoderSpec spec = readDimensions(config, Dialect::Llama, defaults);
    spec.mlpWidth = config.size("intermediate_size", mlpWidth);
    spec.activation = readActivation(config, "hidden_act", "silu");
    spec.normEpsilon = config.number("rms_norm_eps", 1e-6);
    spec.attentionDropout = config.fraction("attention_dropout", 0);
    return spec;
}

Architecture readLlama(const ModelConfig& config) {
    return layOutDecoder("llama", llamaSpec(config));
}

Architecture readGranite(const ModelConfig& config) {
    DecoderSpec spec = llamaSpec(config);
    spec.scalesEmbeddings = spec.scalesResidualsAndLogits = true;
    return layOutDecoder("granite", spec);
}

DecoderSpec mistralSpec(const ModelConfig& config, std::int64_t defaultWindow) {
    DecoderSpec spec = readLlamaLike(config, {32000, 4096, 32, 32}, 14336);
    readGroupedHeads(config, spec, 8);
    readRotary(config, spec);
    slideEveryLayer(config, spec, defaultWindow);
    return spec;
}

Architecture readMistral(const ModelConfig& config) {
    return layOutDecoder("mistral", mistralSpec(config, 4096));
}

/// The first checkpoints name their sizes as OLMo's own code does, whose MLP size counts the gate too.
Architecture readOlmo(const ModelConfig& config) {
    DecoderSpec spec = readLlamaLike(config, {50304, 4096, 32, 32}, config.size("mlp_hidden_size", 22016) / 2);
    spec.vocabulary = config.size("embedding_size", spec.vocabulary);
    spec.width = spec.embeddingWidth = config.size("d_model", spec.width);
    spec.heads = config.size("n_heads", spec.heads);
    spec.layers = config.layers("n_layers", spec.layers);
    spec.layerSlides.assign(spec.layers, false);
    spec.tiedEmbeddings = config.flag("weight_tying", spec.tiedEmbeddings);
    readGroupedHeads(config, spec);
    readRotary(config, spec);
    readAttentionBias(config, spec);
    spec.norm = NormKind::Fp32Layer;
    spec.normsHaveWeights = false;
    spec.rotatesInFp32 = true;
    return layOutDecoder("olmo", spec);
}

Architecture readQwen2(const ModelConfig& config) {
    DecoderSpec spec = qwenSpec(config, 0);
    spec.queryKeyValueBias = true;
    return layOutDecoder("qwen2", spec);
}

Architecture readQwen3(const ModelConfig& config) {
    DecoderSpec spec = qwenSpec(config, 128);
    readAttentionBias(config, spec);
    spec.queryKeyNorm = true;
    return layOutDecoder("qwen3", spec);
}

Architecture readGemma2(const ModelConfig& config) {
    DecoderSpec spec = gemmaSpec(config, 256000, 2);
    spec.capsAttentionScores = !config.isNull("attn_logit_softcapping");
    spec.capsLogits = !config.isNull("final_logit_softcapping");
    return layOutDecoder("gemma2", spec);
}

Architecture readGemma3Text(const ModelConfig& config) {
    DecoderSpec spec = gemmaSpec(config, 262208, config.size({"sliding_window_pattern", "_sliding_window_pattern"}, 6));
    spec.capsLogits = config.has("final_logit_softcapping");
    spec.queryKeyNorm = spec.rotaryPerLayerType = true;
    return layOutDecoder("gemma3_text", spec);
}

Architecture readPhi3(const ModelConfig& config) {
    DecoderSpec spec = readLlamaLike(config, {32064, 3072, 32, 32}, 8192);
    spec.dialect = Dialect::Phi3;
    spec.normEpsilon = config.number("rms_norm_eps", 1e-5);
    readGroupedHeads(config, spec);
    readRotary(config, spec, readRotaryShare(config, "partial_rotary_factor", 1));
    slideEveryLayer(config, spec, 0);
    spec.residualDropout = config.fraction("resid_pdrop", 0);
    return layOutDecoder("phi3", spec);
}

} // namespace headroom
