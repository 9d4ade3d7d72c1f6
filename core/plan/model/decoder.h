#pragma once

#include "core/plan/model/architecture.h"

namespace headroom {

/// Whose modelling code a block follows. Families that copy one another's code share a dialect.
enum class Dialect : std::uint8_t { Llama, Phi, Phi3, Gpt2, GptNeox, GptJ, Opt, Bloom, Falcon };

/// Whose module names and order a family has, where they are not its dialect's.
enum class Naming : std::uint8_t { OfDialect, Glm, Glm4, ChatGlm, BigCode, Megatron };

enum class NormKind : std::uint8_t {
    Layer,
    Rms,       ///< normalises in fp32, casts back, then scales
    GemmaRms,  ///< scales by 1 + weight while still in fp32
    Fp32Rms,   ///< scales by the weight while still in fp32
    T5Rms,     ///< only its variance is in fp32
    FusedRms,  ///< one kernel
    Fp32Layer, ///< LayerNorm of an fp32 copy
};

enum class Positions : std::uint8_t { Rotary, Learned, Alibi };

enum class Activation : std::uint8_t {
    Relu,
    ReluSquared,
    Silu,
    Gelu,      ///< one kernel, exact
    GeluTanh,  ///< one kernel, tanh approximation
    GeluNew,   ///< the tanh approximation spelled out in Python, which keeps four tensors
    GeluFast,  ///< likewise, with another spelling
    GeluQuick, ///< x * sigmoid(1.702 x)
    GeluBloom, ///< spelled out inside a custom autograd function
};

enum class Router : std::uint8_t { Mixtral, Qwen, DeepSeekV2, DeepSeekV3, GptOss };

struct ExpertSpec {
    Router router = Router::Mixtral;
    std::int64_t count = 0;
    std::int64_t perToken = 0;
    std::int64_t width = 0;
    std::int64_t sharedWidth = 0;
    std::vector<bool> inLayer; ///< empty in a dense model
};

/// DeepSeek's attention; all zero in other families.
struct LatentSpec {
    std::int64_t queryRank = 0;
    std::int64_t keyValueRank = 0;
    std::int64_t valueWidth = 0;
};

/// What part of a model one rank holds, once its dimensions have been divided.
struct ModelSlice {
    bool hasEmbedding = true;
    bool hasHead = true;
    int firstLayer = 0;
    int chunks = 1;         ///< of an interleaved pipeline
    int sequenceShares = 1; ///< between the branches, a rank holds one of this many shares of its tokens
    int context = 1;
    bool allToAll = false;
    int experts = 1; ///< the ranks that share them
    bool fusedKernels = false;
    int layersPerCheckpoint = 1;
    int checkpointedLayers = INT32_MAX; ///< from the start of each chunk
};

/// The dimensions and variants of a causal language model.
struct DecoderSpec {
    Dialect dialect = Dialect::Llama;
    Naming naming = Naming::OfDialect;
    std::int64_t vocabulary = 0;
    std::int64_t width = 0;
    std::int64_t embeddingWidth = 0; ///< differs from width only where OPT projects in and out
    std::int64_t layers = 0;
    std::int64_t heads = 0;
    std::int64_t keyValueHeads = 0;
    std::int64_t headWidth = 0;
    std::int64_t mlpWidth = 0;

    NormKind norm = NormKind::Rms;
    double normEpsilon = 1e-6;
    Activation activation = Activation::Silu;
    bool gatedMlp = true;
    bool tiedEmbeddings = false;

    Positions positions = Positions::Rotary;
    std::int64_t positionTableRows = 0;
    std::int64_t rotaryWidth = 0;
    double rotaryBase = 10000;

    std::int64_t slidingWindow = 0;
    std::vector<bool> layerSlides; ///< one entry a layer
    bool buildsEveryMask = false;  ///< builds the full and the sliding mask even if no layer takes one
    bool rotaryPerLayerType = false;

    bool queryKeyValueBias = false;
    bool attentionOutputBias = false;
    bool mlpBias = false;
    bool headBias = false;

    bool queryKeyNorm = false;
    bool normsAfterBranches = false; ///< Gemma's extra norm on each branch's output
    bool normsBeforeBranches = true; ///< false: the norm follows the residual sum
    bool normsHaveWeights = true;
    bool finalNorm = true;
    bool parallelBranches = false; ///< attention and MLP both read the block's input
    bool sharedBranchNorm = false; ///< and through one norm
    bool residualFromNorm = false;
    bool groupedFusedQkv = false; ///< Falcon's new decoder architecture
    bool upcastAttention = false; ///< GPT-2's reorder_and_upcast_attn

    bool scalesEmbeddings = false;
    bool scalesResidualsAndLogits = false;
    bool capsAttentionScores = false;
    bool capsLogits = false;

    double embeddingDropout = 0;
    double attentionDropout = 0;
    double residualDropout = 0;

    bool spanPositions = false; ///< GLM's second position table
    bool rotatesInFp32 = false;
    bool attentionSinks = false;
    ExpertSpec experts;
    LatentSpec latent;
    ModelSlice slice;
};

/// One block's modules by the part they play. None where the family has no such module.
struct BlockModules {
    ModuleId block = ModuleId::None;
    ModuleId attention = ModuleId::None;
    ModuleId query = ModuleId::None;
    ModuleId key = ModuleId::None;
    ModuleId value = ModuleId::None;
    ModuleId fusedQkv = ModuleId::None;
    ModuleId attentionOutput = ModuleId::None;
    ModuleId queryNorm = ModuleId::None;
    ModuleId keyNorm = ModuleId::None;
    ModuleId queryDown = ModuleId::None;
    ModuleId keyValueDown = ModuleId::None;

    ModuleId router = ModuleId::None;
    ModuleId experts = ModuleId::None;
    ModuleId mlp = ModuleId::None; ///< beside experts, its layers are the shared expert's
    ModuleId gate = ModuleId::None;
    ModuleId up = ModuleId::None;
    ModuleId fusedGateUp = ModuleId::None;
    ModuleId down = ModuleId::None;
    ModuleId attentionNorm = ModuleId::None;
    ModuleId mlpNorm = ModuleId::None;
    ModuleId attentionOutputNorm = ModuleId::None;
    ModuleId mlpOutputNorm = ModuleId::None;
};

struct Decoder : Topology {
    DecoderSpec spec;
    ModuleId body = ModuleId::None;
    ModuleId tokenEmbedding = ModuleId::None;
    ModuleId positionEmbedding = ModuleId::None;
    ModuleId spanEmbedding = ModuleId::None;
    ModuleId embeddingNorm = ModuleId::None;
    ModuleId projectIn = ModuleId::None;
    ModuleId projectOut = ModuleId::None;
    ModuleId rotary = ModuleId::None;
    std::vector<BlockModules> blocks;
    ModuleId finalNorm = ModuleId::None;
    ModuleId head = ModuleId::None;
};

/// Gemma 3 keeps one rotary table for its sliding layers and one for the others.
int rotaryTableCount(const DecoderSpec& spec);

/// Null if the model is of another kind.
const Decoder* decoderOf(const Architecture& architecture);

} // namespace headroom
