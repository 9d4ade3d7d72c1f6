#include "core/plan/model/megatron_modules.h"

namespace headroom {
namespace {

NormKind megatronNormFor(const NormSpec& norm) {
    return norm.isLayerNorm() ? NormKind::Layer : NormKind::FusedRms;
}

ModuleNames<LayerPart> megatronLayerNames(const char* mixerName) {
    using enum LayerPart;
    return {{MixerNorm, "input_layernorm"}, {Mixer, mixerName}, {MlpNorm, "pre_mlp_layernorm"}, {Mlp, "mlp"}};
}

void useMegatronsMixer(MixerSpec& mixer, bool rotates) {
    using enum MixerPart;
    // Megatron's learnable softmax offset is gpt-oss's attention sink: one value for each head.
    static const ModuleNames<MixerPart> names{{Output, "linear_proj"},
                                              {FusedQkv, "linear_qkv"},
                                              {Sinks, "softmax_offset"},
                                              {QueryNorm, "q_layernorm"},
                                              {KeyNorm, "k_layernorm"}};
    if (mixer.kind != MixerKind::LatentAttention) {
        mixer.kind = MixerKind::Attention;
        mixer.names = names;
    }
    mixer.code = {};
    mixer.rotation = rotates ? Rotation::LeadingPart : Rotation::None;
    mixer.rotary.width = mixer.rotary.width > 0 ? mixer.rotary.width : mixer.headWidth;
}

void useMegatronsMlp(MlpSpec& mlp) {
    static const ModuleNames<MlpPart> gated{{MlpPart::FusedGateUp, "linear_fc1"}, {MlpPart::Down, "linear_fc2"}};
    static const ModuleNames<MlpPart> plain{{MlpPart::Up, "linear_fc1"}, {MlpPart::Down, "linear_fc2"}};
    mlp.activation = mlp.isGated() ? Activation::Silu : Activation::Gelu;
    mlp.names = mlp.isGated() ? gated : plain;
}

} // namespace

void useMegatronsModules(DecoderSpec& spec) {
    static const ModuleNames<LayerPart> usualNames = megatronLayerNames("self_attention");
    static const ModuleNames<LayerPart> latentNames = megatronLayerNames("self_attn");
    spec.names = megatronBodyNames();
    spec.code = {.splitsUnderFsdp2 = true};
    spec.norm.kind = megatronNormFor(spec.norm);
    spec.positions = spec.positions == Positions::Alibi ? Positions::Rotary : spec.positions;
    spec.embeddingWidth = spec.width;
    spec.spanPositions = false;
    for (LayerSpec& layer : spec.layers) {
        useMegatronsMixer(layer.mixer, spec.positions == Positions::Rotary);
        useMegatronsMlp(layer.mlp);
        layer.names = layer.mixer.kind == MixerKind::LatentAttention ? latentNames : usualNames;
        layer.code = {};
        layer.norm.kind = megatronNormFor(layer.norm);
        layer.wiring = layer.wiring == Wiring::NormAfterSum ? Wiring::NormAfterSum : Wiring::NormFirst;
    }
}

} // namespace headroom
