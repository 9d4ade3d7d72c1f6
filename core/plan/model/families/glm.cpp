#include "core/plan/model/decoder_layout.h"
#include "core/plan/model/families/family_readers.h"

namespace headroom {
namespace {

/// THUDM's GLM-10B: GPT-2's block, with a second table for the position within a span.
Architecture readBlankFillingGlm(const ModelConfig& config) {
    DecoderSpec spec = readDimensions(config, Dialect::Gpt2, {30592, 1024, 24, 16, true});
    config.requireMultiple("hidden_size", spec.width, "attention heads", spec.heads);
    if (config.flag("relative_encoding", false))
        config.refuse("relative_encoding", "GLM with relative positions is not supported");
    spec.naming = Naming::Glm;
    spec.layers = config.layers("num_layers", 24);
    spec.layerSlides.assign(spec.layers, false);
    spec.mlpWidth = 4 * spec.width;
    spec.norm = NormKind::Layer;
    spec.activation = Activation::Gelu;
    spec.gatedMlp = false;
    spec.queryKeyValueBias = spec.attentionOutputBias = spec.mlpBias = spec.tiedEmbeddings = true;
    spec.positions = Positions::Learned;
    spec.spanPositions = config.flag("block_position_encoding", true);
    const std::int64_t longest = config.size("max_sequence_length", 512);
    spec.positionTableRows = longest + (spec.spanPositions ? 1 : 0);
    spec.embeddingDropout = config.fraction("embedding_dropout_prob", 0.1);
    spec.attentionDropout = config.fraction("attention_dropout_prob", 0.1);
    spec.residualDropout = config.fraction("output_dropout_prob", 0.1);
    Architecture architecture = layOutDecoder("glm", spec);
    architecture.longestSequence = longest;
    architecture.hasSdpa = architecture.hasFlash = false;
    return architecture;
}

DecoderSpec nativeGlmSpec(const ModelConfig& config) {
    DecoderSpec spec = readLlamaLike(config, {151552, 4096, 40, 32}, 13696);
    spec.dialect = Dialect::Phi3;
    spec.naming = Naming::Glm4;
    readGroupedHeads(config, spec, 2, 128);
    readRotary(config, spec, readRotaryShare(config, "partial_rotary_factor", 0.5));
    spec.queryKeyValueBias = config.flag("attention_bias", true);
    return spec;
}

} // namespace

Architecture readGlm(const ModelConfig& config) {
    // Two unrelated models go by this name.
    if (config.has("num_layers") || config.has("block_position_encoding"))
        return readBlankFillingGlm(config);
    return layOutDecoder("glm", nativeGlmSpec(config));
}

Architecture readGlm4(const ModelConfig& config) {
    DecoderSpec spec = nativeGlmSpec(config);
    spec.normsAfterBranches = true;
    return layOutDecoder("glm4", spec);
}

Architecture readChatGlm(const ModelConfig& config) {
    if (config.has("position_encoding_2d"))
        config.refuse("position_encoding_2d", "the first ChatGLM is not supported; ChatGLM2, ChatGLM3 and GLM-4 are");
    DecoderSpec spec = readDimensions(config, Dialect::Phi3, {65024, 4096, 28, 32});
    spec.naming = Naming::ChatGlm;
    spec.vocabulary = config.size("padded_vocab_size", 65024);
    spec.layers = config.layers("num_layers", 28);
    spec.layerSlides.assign(spec.layers, false);
    spec.headWidth = config.size("kv_channels", 128);
    if (config.flag("multi_query_attention", false))
        spec.keyValueHeads = config.size("multi_query_group_num", 1);
    config.requireMultiple("num_attention_heads", spec.heads, "key-value heads", spec.keyValueHeads);
    spec.mlpWidth = config.size("ffn_hidden_size", 13696);
    readRotary(config, spec, 0.5);
    spec.norm = config.flag("rmsnorm", true) ? NormKind::Rms : NormKind::Layer;
    spec.attentionOutputBias = spec.mlpBias = config.flag("add_bias_linear", false);
    spec.queryKeyValueBias = spec.mlpBias || config.flag("add_qkv_bias", false);
    spec.finalNorm = config.flag("post_layer_norm", true);
    spec.residualFromNorm = config.flag("apply_residual_connection_post_layernorm", false);
    spec.attentionDropout = config.fraction("attention_dropout", 0);
    spec.residualDropout = config.fraction("hidden_dropout", 0);
    return layOutDecoder("chatglm", spec);
}

} // namespace headroom
