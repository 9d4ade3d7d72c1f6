#pragma once

#include "core/base/dtype.h"

#include <optional>
#include <string>
#include <vector>

namespace headroom {

enum class OptimizerKind : std::uint8_t {
    AdamW,
    AdamW8Bit,
    PagedAdamW8Bit,
    PagedAdamW32Bit,
    Adafactor,
    Sgd,
    Lion,
    Muon
};
enum class OptimizerImpl : std::uint8_t { Fused, Foreach, ForLoop };
enum class AttentionKind : std::uint8_t { Sdpa, Flash, Eager };
enum class Checkpointing : std::uint8_t { None, Full, Selective };
enum class LossKind : std::uint8_t { Plain, Chunked, Fused };

/// How long the training loop names the model's outputs.
enum class KeptLogits : std::uint8_t { No, ThroughBackward, ThroughNextForward };

struct Evaluation {
    std::int64_t microBatch = 1;
    std::int64_t sequenceLength = 2048;
    /// How many batches' logits stay on the GPU, as Trainer keeps them for compute_metrics. Zero keeps only the loss.
    std::int64_t keptLogitBatches = 0;
};

enum class SaveKind : std::uint8_t {
    None,
    Sharded, ///< each rank writes what it holds
    Full,    ///< one consolidated checkpoint, gathered to rank 0
};

struct Lora {
    std::int64_t rank = 8;
    std::vector<std::string> targets; ///< empty: every linear layer but the head
    double dropout = 0;
    bool inFp32 = true;
    std::vector<std::string> alsoTrained;
};

enum class QuantizedType : std::uint8_t { Nf4, Fp4, Int8 };

struct Quantization {
    QuantizedType type = QuantizedType::Nf4;
    bool nestsScales = false;
    std::optional<bool> upcasts; ///< unset: unless the strategy shards the weights
};

/// What gives DPO its reference log-probabilities.
enum class Reference : std::uint8_t { SecondModel, AdaptersOff, Precomputed };

struct Training {
    std::int64_t microBatch = 1;
    std::int64_t sequenceLength = 2048;
    std::int64_t targetLength = 2048;
    std::int64_t resolution = 512;
    std::int64_t gradientAccumulation = 1;
    DType weights = DType::Bf16;
    DType loadType = DType::Bf16;
    std::optional<DType> autocast;
    OptimizerKind optimizer = OptimizerKind::AdamW;
    OptimizerImpl optimizerImpl = OptimizerImpl::Fused;
    double momentum = 0;
    bool stepsInBackward = false;
    AttentionKind attention = AttentionKind::Sdpa;
    Checkpointing checkpointing = Checkpointing::None;
    std::int64_t checkpointEvery = 1;
    bool offloadsActivations = false;
    LossKind loss = LossKind::Plain;
    std::int64_t lossChunks = 8;
    KeptLogits keptLogits = KeptLogits::No;
    double expertImbalance = 1;
    std::optional<Lora> lora;
    std::optional<Quantization> quantization;
    std::int64_t frozenLayers = 0;
    std::vector<std::string> frozenModules;
    std::optional<Reference> preference;
    std::optional<Evaluation> evaluation;
    SaveKind save = SaveKind::None;

    /// DPO runs each example's chosen and rejected answers in one batch.
    [[nodiscard]] std::int64_t sequencesPerExample() const { return preference ? 2 : 1; }
};

} // namespace headroom
