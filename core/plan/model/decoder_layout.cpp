#include "core/plan/model/decoder_layout.h"

#include "core/plan/model/architecture_builder.h"
#include "core/plan/model/block_layout.h"

#include <algorithm>

namespace headroom {
namespace {

class DecoderLayout {
public:
    DecoderLayout(std::string family, const DecoderSpec& spec) : builder_(std::move(family)), spec_(spec) {
        decoder_.spec = spec;
    }

    Architecture build() && {
        addBody();
        if (spec_.slice.hasHead)
            decoder_.head = spec_.tiedEmbeddings ? builder_.tiedLinear(ModuleId::Root, "lm_head",
                                                                       decoder_.tokenEmbedding, spec_.headBias)
                                                 : builder_.linear(ModuleId::Root, "lm_head", spec_.embeddingWidth,
                                                                   spec_.vocabulary, spec_.headBias);
        Architecture architecture = std::move(builder_.architecture());
        architecture.width = spec_.width;
        architecture.head = decoder_.head;
        architecture.hasExperts = spec_.experts.count > 0;
        architecture.topology = std::make_shared<Decoder>(std::move(decoder_));
        return architecture;
    }

private:
    void addBody() {
        if (spec_.naming == Naming::Glm || spec_.naming == Naming::ChatGlm || spec_.naming == Naming::Megatron)
            return addMegatronLikeBody();
        switch (spec_.dialect) {
        case Dialect::Llama:
        case Dialect::Phi3:
            startBody(ModuleId::Root, "model", "embed_tokens");
            addBlocks("layers");
            addFinalNorm(decoder_.body, "norm");
            return addRotary();
        case Dialect::Phi:
            startBody(ModuleId::Root, "model", "embed_tokens");
            addBlocks("layers");
            addRotary();
            addFinalNorm(decoder_.body, "final_layernorm");
            return;
        case Dialect::Gpt2:
            startBody(ModuleId::Root, "transformer", "wte");
            decoder_.positionEmbedding = addPositions("wpe");
            return addTransformerBlocks();
        case Dialect::GptNeox:
            startBody(ModuleId::Root, "gpt_neox", "embed_in");
            addBlocks("layers");
            addFinalNorm(decoder_.body, "final_layer_norm");
            return addRotary();
        case Dialect::GptJ:
            startBody(ModuleId::Root, "transformer", "wte");
            return addTransformerBlocks();
        case Dialect::Opt:
            return addOptBody();
        case Dialect::Bloom:
            startBody(ModuleId::Root, "transformer", "word_embeddings");
            decoder_.embeddingNorm = norm(decoder_.body, "word_embeddings_layernorm");
            return addTransformerBlocks();
        case Dialect::Falcon:
            startBody(ModuleId::Root, "transformer", "word_embeddings");
            addTransformerBlocks();
            return addRotary();
        }
    }

    void addOptBody() {
        startBody(builder_.module(ModuleId::Root, "model"), "decoder", "embed_tokens");
        const ModuleId body = decoder_.body;
        decoder_.positionEmbedding = addPositions("embed_positions");
        if (spec_.embeddingWidth != spec_.width) {
            decoder_.projectOut = builder_.linear(body, "project_out", spec_.width, spec_.embeddingWidth, false);
            decoder_.projectIn = builder_.linear(body, "project_in", spec_.embeddingWidth, spec_.width, false);
        }
        addFinalNorm(body, "final_layer_norm");
        addBlocks("layers");
    }

    void startBody(ModuleId parent, const char* name, const char* embeddingName) {
        decoder_.body = builder_.module(parent, name);
        if (!spec_.slice.hasEmbedding)
            return;
        decoder_.tokenEmbedding =
            builder_.embedding(decoder_.body, embeddingName, spec_.vocabulary, spec_.embeddingWidth);
        if (spec_.scalesEmbeddings && spec_.norm == NormKind::GemmaRms)
            builder_.buffer(decoder_.tokenEmbedding, "embed_scale", {});
    }

    void addBlocks(const char* listName) {
        const ModuleId list = builder_.module(decoder_.body, listName);
        for (std::int64_t layer = 0; layer < spec_.layers; ++layer)
            decoder_.blocks.push_back(layOutBlock(builder_, spec_, list, layer));
    }

    void addTransformerBlocks() {
        addBlocks("h");
        addFinalNorm(decoder_.body, "ln_f");
    }

    void addRotary() {
        decoder_.rotary = builder_.module(decoder_.body, "rotary_emb", ModuleKind::Other);
        for (int table = 0; table < rotaryTableCount(spec_); ++table)
            for (const char* name : {"inv_freq", "original_inv_freq"})
                builder_.buffer(decoder_.rotary, name, {ceilDiv(spec_.rotaryWidth, 2)});
    }

    ModuleId norm(ModuleId parent, const char* name) { return addNorm(builder_, spec_, parent, name); }

    void addFinalNorm(ModuleId parent, const char* name) {
        if (spec_.finalNorm && spec_.slice.hasHead)
            decoder_.finalNorm = norm(parent, name);
    }

    ModuleId addPositions(const char* name) {
        return spec_.slice.hasEmbedding && spec_.positions == Positions::Learned
                   ? builder_.embedding(decoder_.body, name, spec_.positionTableRows, spec_.width)
                   : ModuleId::None;
    }

    /// GLM, ChatGLM and Megatron, which descend from one another.
    void addMegatronLikeBody() {
        startBody(ModuleId::Root, "transformer", "word_embeddings");
        decoder_.positionEmbedding = addPositions("position_embeddings");
        if (spec_.spanPositions)
            decoder_.spanEmbedding = addPositions("block_position_embeddings");
        addBlocks("layers");
        addFinalNorm(decoder_.body, "final_layernorm");
        if (spec_.positions == Positions::Rotary)
            addRotary();
    }

    ArchitectureBuilder builder_;
    const DecoderSpec& spec_;
    Decoder decoder_;
};

} // namespace

int rotaryTableCount(const DecoderSpec& spec) {
    const auto sliding = std::count(spec.layerSlides.begin(), spec.layerSlides.end(), true);
    return spec.rotaryPerLayerType && sliding > 0 && sliding < spec.layers ? 2 : 1;
}

Architecture layOutDecoder(std::string family, const DecoderSpec& spec) {
    return DecoderLayout(std::move(family), spec).build();
}

} // namespace headroom
