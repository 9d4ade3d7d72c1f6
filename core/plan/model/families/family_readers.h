#pragma once

#include "core/plan/model/decoder.h"
#include "core/plan/model/model_config.h"

namespace headroom {

/// A family's defaults for the dimensions that every decoder config has.
struct DefaultDimensions {
    std::int64_t vocabulary = 0;
    std::int64_t width = 0;
    std::int64_t layers = 0;
    std::int64_t heads = 0;
    bool tiedEmbeddings = false;
};

/// Reads those dimensions under their usual names, with one key-value head for each query head.
DecoderSpec readDimensions(const ModelConfig& config, Dialect dialect, const DefaultDimensions& defaults);

/// Likewise for the families that also know GPT-2's names: n_embd, n_layer, n_head.
DecoderSpec readGptDimensions(const ModelConfig& config, Dialect dialect, const DefaultDimensions& defaults);

/// Reads num_key_value_heads and head_dim. A default of zero means "as the query heads imply".
void readGroupedHeads(const ModelConfig& config, DecoderSpec& spec, std::int64_t keyValueHeads = 0,
                      std::int64_t headWidth = 0);

Activation readActivation(const ModelConfig& config, const ModelConfig::Key& key, const char* fallback);

/// The rotary base, and the width that a share of each head gives.
void readRotary(const ModelConfig& config, DecoderSpec& spec, double share = 1);
double readRotaryShare(const ModelConfig& config, const char* key, double fallback);

/// Zero for none: an explicit null switches the window off.
std::int64_t readSlidingWindow(const ModelConfig& config, std::int64_t fallback);

/// Replaces spec.layerSlides by the config's layer_types, if it has them.
void readLayerTypes(const ModelConfig& config, DecoderSpec& spec);

/// What Llama and the families that copy its code have in common.
DecoderSpec readLlamaLike(const ModelConfig& config, const DefaultDimensions& defaults, std::int64_t mlpWidth);

DecoderSpec mistralSpec(const ModelConfig& config, std::int64_t defaultWindow);

/// By its model_type. Throws InputError for one that is not supported.
Architecture readFamily(const ModelConfig& config, const std::string& modelType);

Architecture readBert(const ModelConfig& config);
Architecture readBloom(const ModelConfig& config);
Architecture readChatGlm(const ModelConfig& config);
Architecture readDeepSeekV2(const ModelConfig& config);
Architecture readDeepSeekV3(const ModelConfig& config);
Architecture readFalcon(const ModelConfig& config);
Architecture readGemma2(const ModelConfig& config);
Architecture readGemma3(const ModelConfig& config);
Architecture readGemma3Text(const ModelConfig& config);
Architecture readGlm(const ModelConfig& config);
Architecture readGlm4(const ModelConfig& config);
Architecture readGpt2(const ModelConfig& config);
Architecture readGptBigCode(const ModelConfig& config);
Architecture readGptNeox(const ModelConfig& config);
Architecture readGptOss(const ModelConfig& config);
Architecture readGptJ(const ModelConfig& config);
Architecture readGranite(const ModelConfig& config);
Architecture readLlama(const ModelConfig& config);
Architecture readLlava(const ModelConfig& config);
Architecture readMegatronGpt(const ModelConfig& config);
Architecture readMistral(const ModelConfig& config);
Architecture readMixtral(const ModelConfig& config);
Architecture readOlmo(const ModelConfig& config);
Architecture readOpt(const ModelConfig& config);
Architecture readPhi(const ModelConfig& config);
Architecture readPhi3(const ModelConfig& config);
Architecture readQwen2(const ModelConfig& config);
Architecture readQwen3(const ModelConfig& config);
Architecture readQwen3Moe(const ModelConfig& config);
Architecture readQwen3Vl(const ModelConfig& config);
Architecture readT5(const ModelConfig& config);
Architecture readUnet(const ModelConfig& config);

} // namespace headroom
