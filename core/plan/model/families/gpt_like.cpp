#include "core/plan/model/decoder_layout.h"
#include "core/plan/model/families/family_readers.h"

#include <fmt/core.h>

namespace headroom {
namespace {

/// LayerNorm, a plain MLP and biases throughout.
DecoderSpec gptLike(DecoderSpec spec, const ModelConfig& config) {
    spec.norm = NormKind::Layer;
    spec.normEpsilon = config.number({"layer_norm_epsilon", "layer_norm_eps"}, 1e-5);
    spec.gatedMlp = false;
    spec.queryKeyValueBias = spec.attentionOutputBias = spec.mlpBias = true;
    return spec;
}

void readGpt2Keys(const ModelConfig& config, DecoderSpec& spec, std::int64_t positions, double dropout) {
    spec.mlpWidth = config.size("n_inner", 4 * spec.width);
    spec.activation = readActivation(config, "activation_function", "gelu_new");
    spec.positionTableRows = config.size({"max_position_embeddings", "n_positions"}, positions);
    spec.embeddingDropout = config.fraction("embd_pdrop", dropout);
    spec.attentionDropout = config.fraction("attn_pdrop", dropout);
    spec.residualDropout = config.fraction("resid_pdrop", dropout);
}

void readHiddenAndAttentionDropout(const ModelConfig& config, DecoderSpec& spec) {
    spec.attentionDropout = config.fraction("attention_dropout", 0);
    spec.residualDropout = config.fraction("hidden_dropout", 0);
}

} // namespace

Architecture readPhi(const ModelConfig& config) {
    DecoderSpec spec = gptLike(readDimensions(config, Dialect::Phi, {51200, 2048, 24, 32}), config);
    readGroupedHeads(config, spec);
    readRotary(config, spec, readRotaryShare(config, "partial_rotary_factor", 0.5));
    spec.mlpWidth = config.size("intermediate_size", 8192);
    spec.activation = readActivation(config, "hidden_act", "gelu_new");
    spec.queryKeyNorm = config.flag("qk_layernorm", false);
    spec.parallelBranches = spec.sharedBranchNorm = spec.headBias = true;
    spec.embeddingDropout = config.fraction("embd_pdrop", 0);
    spec.attentionDropout = config.fraction("attention_dropout", 0);
    spec.residualDropout = config.fraction("resid_pdrop", 0);
    return layOutDecoder("phi", spec);
}

Architecture readGpt2(const ModelConfig& config) {
    if (config.flag("add_cross_attention", false))
        config.refuse("add_cross_attention", "GPT-2 with cross-attention is not supported");
    DecoderSpec spec = gptLike(readGptDimensions(config, Dialect::Gpt2, {50257, 768, 12, 12, true}), config);
    readGpt2Keys(config, spec, 1024, 0.1);
    spec.positions = Positions::Learned;
    spec.upcastAttention = config.flag("reorder_and_upcast_attn", false);
    Architecture architecture = layOutDecoder("gpt2", spec);
    architecture.longestSequence = spec.positionTableRows;
    return architecture;
}

Architecture readGptNeox(const ModelConfig& config) {
    DecoderSpec spec = gptLike(readDimensions(config, Dialect::GptNeox, {50432, 6144, 44, 64}), config);
    config.requireMultiple("hidden_size", spec.width, "attention heads", spec.heads);
    readRotary(config, spec, readRotaryShare(config, "rotary_pct", 0.25));
    readHiddenAndAttentionDropout(config, spec);
    spec.embeddingDropout = spec.residualDropout;
    spec.mlpWidth = config.size("intermediate_size", 24576);
    spec.activation = readActivation(config, "hidden_act", "gelu");
    spec.queryKeyValueBias = spec.attentionOutputBias = config.flag("attention_bias", true);
    spec.parallelBranches = config.flag("use_parallel_residual", true);
    return layOutDecoder("gpt_neox", spec);
}

Architecture readGptJ(const ModelConfig& config) {
    DecoderSpec spec = gptLike(readGptDimensions(config, Dialect::GptJ, {50400, 4096, 28, 16}), config);
    readGpt2Keys(config, spec, 2048, 0);
    spec.rotaryWidth = config.isNull("rotary_dim") ? spec.width : config.size("rotary_dim", 64);
    if (spec.rotaryWidth > spec.headWidth || spec.rotaryWidth % 2 != 0)
        config.refuse("rotary_dim",
                      fmt::format("{} must be even and at most a head's width, {}", spec.rotaryWidth, spec.headWidth));
    spec.queryKeyValueBias = spec.attentionOutputBias = false;
    spec.parallelBranches = spec.sharedBranchNorm = spec.headBias = true;
    Architecture architecture = layOutDecoder("gptj", spec);
    architecture.longestSequence = spec.positionTableRows;
    architecture.hasSdpa = false;
    return architecture;
}

Architecture readOpt(const ModelConfig& config) {
    constexpr std::int64_t reservedPositions = 2;
    DecoderSpec spec = gptLike(readDimensions(config, Dialect::Opt, {50272, 768, 12, 12, true}), config);
    config.requireMultiple("hidden_size", spec.width, "attention heads", spec.heads);
    spec.embeddingWidth = config.size("word_embed_proj_dim", spec.width);
    spec.mlpWidth = config.size("ffn_dim", 3072);
    spec.activation = readActivation(config, "activation_function", "relu");
    spec.positions = Positions::Learned;
    spec.positionTableRows = config.size("max_position_embeddings", 2048) + reservedPositions;
    spec.queryKeyValueBias = spec.attentionOutputBias = spec.mlpBias = config.flag("enable_bias", true);
    spec.normsHaveWeights = config.flag("layer_norm_elementwise_affine", true);
    spec.normsBeforeBranches = config.flag("do_layer_norm_before", true);
    spec.finalNorm = spec.normsBeforeBranches && !config.flag("_remove_final_layer_norm", false);
    spec.attentionDropout = config.fraction("attention_dropout", 0);
    spec.residualDropout = config.fraction("dropout", 0.1);
    Architecture architecture = layOutDecoder("opt", spec);
    architecture.longestSequence = spec.positionTableRows - reservedPositions;
    return architecture;
}

Architecture readBloom(const ModelConfig& config) {
    if (config.flag("slow_but_exact", false) && config.size("pretraining_tp", 1) > 1)
        config.refuse("slow_but_exact", "BLOOM's sliced products are not supported");
    DecoderSpec spec = gptLike(readGptDimensions(config, Dialect::Bloom, {250880, 64, 2, 8, true}), config);
    readHiddenAndAttentionDropout(config, spec);
    spec.mlpWidth = 4 * spec.width;
    spec.activation = Activation::GeluBloom;
    spec.positions = Positions::Alibi;
    spec.residualFromNorm = config.flag("apply_residual_connection_post_layernorm", false);
    Architecture architecture = layOutDecoder("bloom", spec);
    architecture.hasSdpa = architecture.hasFlash = false;
    return architecture;
}

Architecture readFalcon(const ModelConfig& config) {
    DecoderSpec spec = gptLike(readGptDimensions(config, Dialect::Falcon, {65024, 4544, 32, 71, true}), config);
    readHiddenAndAttentionDropout(config, spec);
    readRotary(config, spec);
    if (config.flag("alibi", false))
        spec.positions = Positions::Alibi;
    spec.mlpWidth = config.size("ffn_hidden_size", 4 * spec.width);
    spec.activation = readActivation(config, "activation", "gelu");
    spec.queryKeyValueBias = spec.attentionOutputBias = spec.mlpBias = config.flag("bias", false);

    // The first Falcon-40B configs marked the grouped architecture only by having n_head_kv.
    spec.groupedFusedQkv = config.flag("new_decoder_architecture", config.has("n_head_kv"));
    if (spec.groupedFusedQkv)
        spec.keyValueHeads = config.size({"num_kv_heads", "n_head_kv"}, spec.heads);
    else if (config.flag("multi_query", true))
        spec.keyValueHeads = 1;
    config.requireMultiple({"num_attention_heads", "n_head"}, spec.heads, "key-value heads", spec.keyValueHeads);

    spec.parallelBranches = config.flag("parallel_attn", true);
    if (spec.groupedFusedQkv && !spec.parallelBranches)
        config.refuse("parallel_attn", "false does not run with new_decoder_architecture");
    spec.sharedBranchNorm =
        spec.parallelBranches && (!spec.groupedFusedQkv || config.size("num_ln_in_parallel_attn", 2) != 2);
    Architecture architecture = layOutDecoder("falcon", spec);
    architecture.hasFlash = spec.positions == Positions::Rotary;
    return architecture;
}

Architecture readGptBigCode(const ModelConfig& config) {
    DecoderSpec spec = gptLike(readGptDimensions(config, Dialect::Gpt2, {50257, 768, 12, 12, true}), config);
    readGpt2Keys(config, spec, 1024, 0.1);
    spec.naming = Naming::BigCode;
    spec.positions = Positions::Learned;
    spec.activation = readActivation(config, "activation_function", "gelu_pytorch_tanh");
    spec.keyValueHeads = config.flag("multi_query", true) ? 1 : spec.heads;
    Architecture architecture = layOutDecoder("gpt_bigcode", spec);
    architecture.buffers.push_back(
        {"bias", decoderOf(architecture)->body, {spec.positionTableRows, spec.positionTableRows}, DType::Bool});
    architecture.longestSequence = spec.positionTableRows;
    return architecture;
}

} // namespace headroom
