#include "core/base/spelling.h"
#include "core/plan/model/families/family_readers.h"

#include <fmt/core.h>

#include <map>

namespace headroom {
namespace {

DecoderSpec dimensionsUnder(const ModelConfig& config, Dialect dialect, const DefaultDimensions& defaults,
                            const ModelConfig::Key& width, const ModelConfig::Key& layers,
                            const ModelConfig::Key& heads) {
    DecoderSpec spec;
    spec.dialect = dialect;
    spec.vocabulary = config.size("vocab_size", defaults.vocabulary);
    spec.width = spec.embeddingWidth = config.size(width, defaults.width);
    spec.layers = config.layers(layers, defaults.layers);
    spec.heads = spec.keyValueHeads = config.size(heads, defaults.heads);
    spec.headWidth = spec.width / spec.heads;
    spec.tiedEmbeddings = config.flag("tie_word_embeddings", defaults.tiedEmbeddings);
    spec.layerSlides.assign(spec.layers, false);
    return spec;
}

} // namespace

DecoderSpec readDimensions(const ModelConfig& config, Dialect dialect, const DefaultDimensions& defaults) {
    return dimensionsUnder(config, dialect, defaults, "hidden_size", "num_hidden_layers", "num_attention_heads");
}

DecoderSpec readGptDimensions(const ModelConfig& config, Dialect dialect, const DefaultDimensions& defaults) {
    const ModelConfig::Key width{"n_embed", "hidden_size", "n_embd"};
    DecoderSpec spec = dimensionsUnder(config, dialect, defaults, width, {"num_hidden_layers", "n_layer"},
                                       {"num_attention_heads", "n_head"});
    config.requireMultiple(width, spec.width, "attention heads", spec.heads);
    return spec;
}

void readGroupedHeads(const ModelConfig& config, DecoderSpec& spec, std::int64_t keyValueHeads,
                      std::int64_t headWidth) {
    const bool asQueries = keyValueHeads == 0 || config.isNull("num_key_value_heads");
    spec.keyValueHeads = config.size("num_key_value_heads", asQueries ? spec.heads : keyValueHeads);
    config.requireMultiple("num_attention_heads", spec.heads, "key-value heads", spec.keyValueHeads);
    spec.headWidth = config.size("head_dim", headWidth != 0 ? headWidth : spec.width / spec.heads);
    if (spec.headWidth == 0)
        config.refuse("num_attention_heads", fmt::format("{} heads do not fit a width of {}", spec.heads, spec.width));
}

Activation readActivation(const ModelConfig& config, const ModelConfig::Key& key, const char* fallback) {
    static const std::map<std::string, Activation> known{
        {"relu", Activation::Relu},
        {"relu2", Activation::ReluSquared},
        {"silu", Activation::Silu},
        {"swish", Activation::Silu},
        {"gelu", Activation::Gelu},
        {"gelu_pytorch_tanh", Activation::GeluTanh},
        {"gelu_new", Activation::GeluNew},
        {"gelu_accurate", Activation::GeluNew},
        {"gelu_python_tanh", Activation::GeluNew},
        {"gelu_fast", Activation::GeluFast},
        {"quick_gelu", Activation::GeluQuick},
    };
    const std::string name = config.text(key, fallback);
    if (const auto found = known.find(lowerCase(name)); found != known.end())
        return found->second;
    std::vector<std::string> names;
    names.reserve(known.size());
    for (const auto& entry : known)
        names.push_back(entry.first);
    config.refuse(key, fmt::format("the activation \"{}\" is not supported; use {}", name, listAlternatives(names)));
}

void readRotary(const ModelConfig& config, DecoderSpec& spec, double share) {
    spec.positions = Positions::Rotary;
    spec.rotaryBase = config.section("rope_parameters")
                          .number("rope_theta", config.number({"rope_theta", "rotary_emb_base"}, spec.rotaryBase));
    spec.rotaryWidth = static_cast<std::int64_t>(static_cast<double>(spec.headWidth) * share);
    if (spec.rotaryWidth % 2 != 0)
        config.refuse({"head_dim", "num_attention_heads"},
                      fmt::format("rotary positions need an even width for each head, not {}", spec.rotaryWidth));
}

double readRotaryShare(const ModelConfig& config, const char* key, double fallback) {
    return config.section("rope_parameters").fraction("partial_rotary_factor", config.fraction(key, fallback));
}

std::int64_t readSlidingWindow(const ModelConfig& config, std::int64_t fallback) {
    return config.isNull("sliding_window") ? 0 : config.size("sliding_window", fallback);
}

void readLayerTypes(const ModelConfig& config, DecoderSpec& spec) {
    if (!config.has("layer_types"))
        return;
    const std::vector<std::string> types = config.texts("layer_types");
    if (std::ssize(types) != spec.layers)
        config.refuse("layer_types", fmt::format("has {} entries for {} layers", types.size(), spec.layers));
    for (std::size_t layer = 0; layer < types.size(); ++layer) {
        const std::string type = lowerCase(types[layer]);
        if (type != "sliding_attention" && type != "full_attention")
            config.refuse("layer_types", fmt::format("the layer type \"{}\" is not supported", types[layer]));
        spec.layerSlides[layer] = type == "sliding_attention" && spec.slidingWindow > 0;
    }
}

} // namespace headroom
