#include "core/plan/model/block_layout.h"

namespace headroom {
namespace {

class BlockLayout {
public:
    BlockLayout(ArchitectureBuilder& builder, const DecoderSpec& spec, bool hasExperts)
        : builder_(builder), spec_(spec), hasExperts_(hasExperts) {}

    void add(BlockModules& m) {
        switch (spec_.naming) {
        case Naming::Glm:
            return twoNormBlock(m, "attention");
        case Naming::ChatGlm:
            return twoNormBlock(m, "self_attention");
        case Naming::Megatron:
            return megatronBlock(m);
        case Naming::Glm4:
            return llamaBlock(m);
        case Naming::BigCode:
            return gpt2Block(m);
        case Naming::OfDialect:
            break;
        }
        switch (spec_.dialect) {
        case Dialect::Llama:
            return llamaBlock(m);
        case Dialect::Phi:
            return phiBlock(m);
        case Dialect::Phi3:
            return phi3Block(m);
        case Dialect::Gpt2:
            return gpt2Block(m);
        case Dialect::GptNeox:
            return neoxBlock(m);
        case Dialect::GptJ:
            return gptjBlock(m);
        case Dialect::Opt:
            return optBlock(m);
        case Dialect::Bloom:
            return twoNormBlock(m, "self_attention");
        case Dialect::Falcon:
            return falconBlock(m);
        }
    }

private:
    ModuleId norm(ModuleId parent, const char* name, std::int64_t width = 0) {
        return addNorm(builder_, spec_, parent, name, width);
    }

    [[nodiscard]] std::int64_t queryWidth() const { return checkedProduct(spec_.heads, spec_.headWidth); }
    [[nodiscard]] std::int64_t keyWidth() const { return checkedProduct(spec_.keyValueHeads, spec_.headWidth); }

    ModuleId projection(const BlockModules& m, const char* name, std::int64_t out) {
        return builder_.linear(m.attention, name, spec_.width, out, spec_.queryKeyValueBias);
    }

    void fusedQkv(BlockModules& m, const char* name) {
        m.fusedQkv = projection(m, name, checkedSum(queryWidth(), checkedProduct(2, keyWidth())));
    }

    void attentionOutput(BlockModules& m, const char* name) {
        m.attentionOutput = builder_.linear(m.attention, name, queryWidth(), spec_.width, spec_.attentionOutputBias);
    }

    void queryFirstAttention(BlockModules& m, const char* outputName, const char* queryNorm, const char* keyNorm) {
        m.attention = builder_.module(m.block, "self_attn");
        if (spec_.attentionSinks)
            builder_.parameter(m.attention, "sinks", {spec_.heads});
        m.query = projection(m, "q_proj", queryWidth());
        m.key = projection(m, "k_proj", keyWidth());
        m.value = projection(m, "v_proj", keyWidth());
        attentionOutput(m, outputName);
        if (spec_.queryKeyNorm) {
            m.queryNorm = norm(m.attention, queryNorm, spec_.headWidth);
            m.keyNorm = norm(m.attention, keyNorm, spec_.headWidth);
        }
    }

    void keyFirstAttention(BlockModules& m, const char* name) {
        m.attention = builder_.module(m.block, name);
        m.key = projection(m, "k_proj", keyWidth());
        m.value = projection(m, "v_proj", keyWidth());
        m.query = projection(m, "q_proj", queryWidth());
        attentionOutput(m, "out_proj");
    }

    void fusedAttention(BlockModules& m, const char* name) {
        m.attention = builder_.module(m.block, name);
        fusedQkv(m, "query_key_value");
        attentionOutput(m, "dense");
    }

    void upAndDown(BlockModules& m, ModuleId parent, const char* up, const char* down) {
        m.up = builder_.linear(parent, up, spec_.width, spec_.mlpWidth, spec_.mlpBias);
        m.down = builder_.linear(parent, down, spec_.mlpWidth, spec_.width, spec_.mlpBias);
    }

    void plainMlp(BlockModules& m, const char* up = "dense_h_to_4h", const char* down = "dense_4h_to_h") {
        m.mlp = builder_.module(m.block, "mlp");
        upAndDown(m, m.mlp, up, down);
    }

    void twoNorms(BlockModules& m) {
        m.attentionNorm = norm(m.block, "input_layernorm");
        m.mlpNorm = norm(m.block, "post_attention_layernorm");
    }

    void llamaBlock(BlockModules& m) {
        spec_.latent.keyValueRank > 0 ? latentAttention(m) : queryFirstAttention(m, "o_proj", "q_norm", "k_norm");
        gatedMlp(m, spec_.naming == Naming::Glm4 ? "gate_up_proj" : nullptr);
        if (!spec_.normsAfterBranches)
            return twoNorms(m);
        m.attentionNorm = norm(m.block, "input_layernorm");
        m.attentionOutputNorm = norm(m.block, "post_attention_layernorm");
        m.mlpNorm = norm(m.block, "pre_feedforward_layernorm");
        m.mlpOutputNorm = norm(m.block, "post_feedforward_layernorm");
    }

    void phiBlock(BlockModules& m) {
        queryFirstAttention(m, "dense", "q_layernorm", "k_layernorm");
        plainMlp(m, "fc1", "fc2");
        m.attentionNorm = norm(m.block, "input_layernorm");
    }

    void phi3Block(BlockModules& m) {
        m.attention = builder_.module(m.block, "self_attn");
        attentionOutput(m, "o_proj");
        fusedQkv(m, "qkv_proj");
        gatedMlp(m, "gate_up_proj");
        twoNorms(m);
    }

    void gpt2Block(BlockModules& m) {
        const auto layer = [&](ModuleId parent, const char* name, std::int64_t in, std::int64_t out) {
            return spec_.naming == Naming::BigCode ? builder_.linear(parent, name, in, out, true)
                                                   : builder_.transposedLinear(parent, name, in, out);
        };
        m.attentionNorm = norm(m.block, "ln_1");
        m.attention = builder_.module(m.block, "attn");
        m.fusedQkv = layer(m.attention, "c_attn", spec_.width, queryWidth() + 2 * keyWidth());
        m.attentionOutput = layer(m.attention, "c_proj", spec_.width, spec_.width);
        m.mlpNorm = norm(m.block, "ln_2");
        m.mlp = builder_.module(m.block, "mlp");
        m.up = layer(m.mlp, "c_fc", spec_.width, spec_.mlpWidth);
        m.down = layer(m.mlp, "c_proj", spec_.mlpWidth, spec_.width);
    }

    void neoxBlock(BlockModules& m) {
        twoNorms(m);
        fusedAttention(m, "attention");
        plainMlp(m);
    }

    void gptjBlock(BlockModules& m) {
        m.attentionNorm = norm(m.block, "ln_1");
        keyFirstAttention(m, "attn");
        builder_.buffer(m.attention, "embed_positions", {spec_.positionTableRows, spec_.rotaryWidth});
        plainMlp(m, "fc_in", "fc_out");
    }

    void optBlock(BlockModules& m) {
        keyFirstAttention(m, "self_attn");
        m.attentionNorm = norm(m.block, "self_attn_layer_norm");
        upAndDown(m, m.block, "fc1", "fc2");
        m.mlpNorm = norm(m.block, "final_layer_norm");
    }

    void twoNormBlock(BlockModules& m, const char* attentionName) {
        m.attentionNorm = norm(m.block, "input_layernorm");
        fusedAttention(m, attentionName);
        m.mlpNorm = norm(m.block, "post_attention_layernorm");
        spec_.gatedMlp ? gatedMlp(m, "dense_h_to_4h", "dense_4h_to_h") : plainMlp(m);
    }

    void falconBlock(BlockModules& m) {
        fusedAttention(m, "self_attention");
        plainMlp(m);
        if (!spec_.parallelBranches)
            m.mlpNorm = norm(m.block, "post_attention_layernorm");
        const bool normPerBranch = spec_.parallelBranches && !spec_.sharedBranchNorm;
        m.attentionNorm = norm(m.block, normPerBranch ? "ln_attn" : "input_layernorm");
        if (normPerBranch)
            m.mlpNorm = norm(m.block, "ln_mlp");
    }

    void latentAttention(BlockModules& m) {
        const LatentSpec& latent = spec_.latent;
        m.attention = builder_.module(m.block, "self_attn");
        if (latent.queryRank > 0) {
            m.queryDown = projection(m, "q_a_proj", latent.queryRank);
            m.queryNorm = norm(m.attention, "q_a_layernorm", latent.queryRank);
        }
        m.query = builder_.linear(m.attention, latent.queryRank > 0 ? "q_b_proj" : "q_proj",
                                  latent.queryRank > 0 ? latent.queryRank : spec_.width, queryWidth(), false);
        m.keyValueDown = projection(m, "kv_a_proj_with_mqa", latent.keyValueRank + spec_.rotaryWidth);
        m.keyNorm = norm(m.attention, "kv_a_layernorm", latent.keyValueRank);
        m.key = builder_.linear(m.attention, "kv_b_proj", latent.keyValueRank,
                                checkedProduct(spec_.heads, spec_.headWidth - spec_.rotaryWidth + latent.valueWidth),
                                false);
        m.attentionOutput = builder_.linear(m.attention, "o_proj", checkedProduct(spec_.heads, latent.valueWidth),
                                            spec_.width, spec_.attentionOutputBias);
    }

    void addRouter(BlockModules& m) {
        const ExpertSpec& experts = spec_.experts;
        m.router = builder_.module(m.mlp, experts.router == Router::GptOss ? "router" : "gate", ModuleKind::Other);
        builder_.parameter(m.router, "weight", {experts.count, spec_.width});
        if (experts.router == Router::GptOss)
            builder_.parameter(m.router, "bias", {experts.count});
        if (experts.router == Router::DeepSeekV3)
            builder_.buffer(m.router, "e_score_correction_bias", {experts.count});
    }

    void addExperts(BlockModules& m) {
        const ExpertSpec& experts = spec_.experts;
        const bool isGptOss = experts.router == Router::GptOss;
        const bool routerComesFirst = isGptOss || experts.router == Router::Mixtral;
        if (routerComesFirst)
            addRouter(m);
        m.experts = builder_.module(m.mlp, "experts", ModuleKind::Experts);
        const std::int64_t count = experts.count / spec_.slice.experts;
        const auto addLayer = [&](const std::string& name, std::int64_t in, std::int64_t out) {
            builder_.parameter(m.experts, name, isGptOss ? Shape{count, in, out} : Shape{count, out, in});
            if (isGptOss)
                builder_.parameter(m.experts, name + "_bias", {count, out});
        };
        addLayer(spec_.gatedMlp ? "gate_up_proj" : "up_proj", spec_.width, (spec_.gatedMlp ? 2 : 1) * experts.width);
        addLayer("down_proj", experts.width, spec_.width);
        if (!routerComesFirst)
            addRouter(m);
    }

    /// With one layer for the gate and the up-projection if `fusedName` is given.
    void gatedMlp(BlockModules& m, const char* fusedName, const char* downName = "down_proj") {
        m.mlp = builder_.module(m.block, "mlp");
        if (hasExperts_)
            addExperts(m);
        const std::int64_t width = hasExperts_ ? spec_.experts.sharedWidth : spec_.mlpWidth;
        if (width == 0)
            return;
        const ModuleId parent = hasExperts_ ? builder_.module(m.mlp, "shared_experts") : m.mlp;
        if (fusedName != nullptr) {
            m.fusedGateUp = builder_.linear(parent, fusedName, spec_.width, 2 * width, spec_.mlpBias);
        } else {
            m.gate = builder_.linear(parent, "gate_proj", spec_.width, width, spec_.mlpBias);
            m.up = builder_.linear(parent, "up_proj", spec_.width, width, spec_.mlpBias);
        }
        m.down = builder_.linear(parent, downName, width, spec_.width, spec_.mlpBias);
    }

    void megatronBlock(BlockModules& m) {
        m.attentionNorm = norm(m.block, "input_layernorm");
        if (spec_.latent.keyValueRank > 0) {
            latentAttention(m);
        } else {
            m.attention = builder_.module(m.block, "self_attention");
            attentionOutput(m, "linear_proj");
            fusedQkv(m, "linear_qkv");
            // Megatron's learnable softmax is gpt-oss's attention sink: one offset for each head.
            if (spec_.attentionSinks)
                builder_.parameter(m.attention, "softmax_offset", {spec_.heads});
            m.queryNorm = spec_.queryKeyNorm ? norm(m.attention, "q_layernorm", spec_.headWidth) : ModuleId::None;
            m.keyNorm = spec_.queryKeyNorm ? norm(m.attention, "k_layernorm", spec_.headWidth) : ModuleId::None;
        }
        m.mlpNorm = norm(m.block, "pre_mlp_layernorm");
        spec_.gatedMlp || hasExperts_ ? gatedMlp(m, "linear_fc1", "linear_fc2")
                                      : plainMlp(m, "linear_fc1", "linear_fc2");
    }

    ArchitectureBuilder& builder_;
    const DecoderSpec& spec_;
    bool hasExperts_;
};

} // namespace

ModuleId addNorm(ArchitectureBuilder& builder, const DecoderSpec& spec, ModuleId parent, const char* name,
                 std::int64_t width) {
    if (!spec.normsHaveWeights)
        return builder.module(parent, name, ModuleKind::Norm);
    return builder.norm(parent, name, width != 0 ? width : spec.width, spec.norm == NormKind::Layer);
}

BlockModules layOutBlock(ArchitectureBuilder& builder, const DecoderSpec& spec, ModuleId list, std::int64_t layer) {
    BlockModules modules{builder.block(list, std::to_string(spec.slice.firstLayer + layer))};
    BlockLayout(builder, spec, !spec.experts.inLayer.empty() && spec.experts.inLayer[layer]).add(modules);
    return modules;
}

} // namespace headroom
