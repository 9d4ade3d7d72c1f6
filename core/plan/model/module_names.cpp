#include "core/plan/model/module_names.h"

namespace headroom {

const ModuleNames<BodyPart>& llamaBodyNames() {
    using enum BodyPart;
    static const ModuleNames<BodyPart> names{{Body, "model"},
                                             {TokenEmbedding, "embed_tokens"},
                                             {Layers, "layers"},
                                             {FinalNorm, "norm"},
                                             {Rotary, "rotary_emb"}};
    return names;
}

const ModuleNames<LayerPart>& llamaLayerNames() {
    using enum LayerPart;
    static const ModuleNames<LayerPart> names{
        {Mixer, "self_attn"}, {Mlp, "mlp"}, {MixerNorm, "input_layernorm"}, {MlpNorm, "post_attention_layernorm"}};
    return names;
}

const ModuleNames<MixerPart>& llamaAttentionNames() {
    using enum MixerPart;
    static const ModuleNames<MixerPart> names{{Sinks, "sinks"},   {Query, "q_proj"},  {Key, "k_proj"},
                                              {Value, "v_proj"},  {Output, "o_proj"}, {QueryNorm, "q_norm"},
                                              {KeyNorm, "k_norm"}};
    return names;
}

const ModuleNames<MlpPart>& llamaMlpNames() {
    using enum MlpPart;
    static const ModuleNames<MlpPart> names{{Gate, "gate_proj"}, {Up, "up_proj"}, {Down, "down_proj"}};
    return names;
}

ModuleNames<LayerPart> fourNormLayerNames() {
    using enum LayerPart;
    return {{Mixer, "self_attn"},
            {Mlp, "mlp"},
            {MixerNorm, "input_layernorm"},
            {MixerOutputNorm, "post_attention_layernorm"},
            {MlpNorm, "pre_feedforward_layernorm"},
            {MlpOutputNorm, "post_feedforward_layernorm"}};
}

ModuleNames<MixerPart> latentAttentionNames(bool compressesQueries) {
    using enum MixerPart;
    return {{QueryDown, "q_a_proj"},
            {QueryNorm, "q_a_layernorm"},
            {Query, compressesQueries ? "q_b_proj" : "q_proj"},
            {KeyValueDown, "kv_a_proj_with_mqa"},
            {KeyNorm, "kv_a_layernorm"},
            {Key, "kv_b_proj"},
            {Output, "o_proj"}};
}

ModuleNames<MlpPart> fusedMlpNames() {
    return {{MlpPart::FusedGateUp, "gate_up_proj"}, {MlpPart::Down, "down_proj"}};
}

ModuleNames<BodyPart> megatronBodyNames() {
    using enum BodyPart;
    return {{Body, "transformer"},
            {TokenEmbedding, "word_embeddings"},
            {PositionEmbedding, "position_embeddings"},
            {SpanEmbedding, "block_position_embeddings"},
            {Layers, "layers"},
            {FinalNorm, "final_layernorm"},
            {Rotary, "rotary_emb"}};
}

ModuleNames<LayerPart> earlyMegatronLayerNames(const char* mixerName) {
    using enum LayerPart;
    return {{MixerNorm, "input_layernorm"}, {Mixer, mixerName}, {MlpNorm, "post_attention_layernorm"}, {Mlp, "mlp"}};
}

ModuleNames<MixerPart> earlyMegatronAttentionNames() {
    return {{MixerPart::FusedQkv, "query_key_value"}, {MixerPart::Output, "dense"}};
}

ModuleNames<MlpPart> earlyMegatronMlpNames(bool gated) {
    return {{gated ? MlpPart::FusedGateUp : MlpPart::Up, "dense_h_to_4h"}, {MlpPart::Down, "dense_4h_to_h"}};
}

} // namespace headroom
