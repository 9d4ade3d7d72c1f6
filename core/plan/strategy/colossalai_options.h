#pragma once

#include "core/base/quantities.h"
#include "core/plan/strategy/strategy_options.h"

namespace headroom {

/// LowLevelZeroPlugin.
struct LowLevelZeroOptions : StrategyOptions {
    static constexpr std::string_view name = "colossalai_zero";
    static constexpr bool isProbed = true;

    int stage = 1;
    bool cpuOffload = false;
    bool masterWeights = true;
    bool overlapCommunication = true;
    Elements bucketSize{12 << 20};

    [[nodiscard]] bool unifiesTypes() const override { return true; }
    [[nodiscard]] std::string kind() const override { return std::string(name); }
    [[nodiscard]] std::string summary() const override {
        return "ColossalAI ZeRO-" + std::to_string(stage) + (cpuOffload ? " with CPU offload" : "");
    }
};

/// GeminiPlugin.
struct GeminiOptions : StrategyOptions {
    static constexpr std::string_view name = "colossalai_gemini";
    static constexpr bool isProbed = true;

    bool autoPlacement = false;
    double shardedFraction = 1;
    double offloadedOptimizerFraction = 0;
    double offloadedParameterFraction = 0;
    double warmUpNonModelRatio = 0.8;
    double steadyCapacityRatio = 0.9;
    double marginRatio = 0;
    Elements smallestChunk{32 << 20};
    Elements searchRange{32 << 20};
    Elements searchStep{1024};
    int mostPrefetched = 0;
    bool masterWeights = true;
    bool pinMemory = false;
    bool accumulates = false;
    bool clipsGradients = false;
    bool lazyInit = false;

    /// Otherwise each chunk has a twin for its gradients.
    [[nodiscard]] bool gradientsReuseChunks() const { return masterWeights && !accumulates; }
    [[nodiscard]] bool shardsStartOnHost() const { return autoPlacement || offloadedParameterFraction > 0; }
    [[nodiscard]] bool unifiesTypes() const override { return true; }
    [[nodiscard]] bool shardsWeights() const override { return true; }
    [[nodiscard]] std::string kind() const override { return std::string(name); }
    [[nodiscard]] std::string summary() const override {
        return autoPlacement ? "Gemini, auto placement" : "Gemini, static placement";
    }
};

namespace keys::colossal {

inline constexpr PlanKey<DType> precision{"strategy.precision"};
inline constexpr PlanKey<bool> masterWeights{"strategy.master_weights"};
inline constexpr PlanKey<double> bucketSize{"strategy.reduce_bucket_size_in_m"};
inline constexpr PlanKey<bool> overlapCommunication{"strategy.overlap_communication"};
inline constexpr Choice<int> stageChoices[] = {{"1", "1: optimizer", 1}, {"2", "2: and gradients", 2}};
inline constexpr PlanKey<int> stage{"strategy.stage", stageChoices};

} // namespace keys::colossal

namespace keys::gemini {

inline constexpr Choice<bool> autoPlacementChoices[] = {{"static", "Static", false}, {"auto", "Auto", true}};
inline constexpr PlanKey<bool> autoPlacement{"strategy.placement_policy", autoPlacementChoices};
inline constexpr PlanKey<double> shardedFraction{"strategy.shard_param_frac"};
inline constexpr PlanKey<double> offloadedOptimizer{"strategy.offload_optim_frac"};
inline constexpr PlanKey<double> offloadedParameters{"strategy.offload_param_frac"};
inline constexpr PlanKey<double> warmUpRatio{"strategy.warmup_non_model_data_ratio"};
inline constexpr PlanKey<double> steadyRatio{"strategy.steady_cuda_cap_ratio"};
inline constexpr PlanKey<double> marginRatio{"strategy.gpu_margin_mem_ratio"};
inline constexpr PlanKey<double> smallestChunk{"strategy.min_chunk_size_m"};
inline constexpr PlanKey<double> searchRange{"strategy.search_range_m"};
inline constexpr PlanKey<std::int64_t> searchStep{"strategy.hidden_dim"};
inline constexpr PlanKey<std::int64_t> mostPrefetched{"strategy.max_prefetch"};
inline constexpr PlanKey<bool> pinMemory{"strategy.pin_memory"};
inline constexpr PlanKey<bool> reducesAside{"strategy.enable_async_reduce"};
inline constexpr PlanKey<bool> accumulates{"strategy.enable_gradient_accumulation"};
inline constexpr PlanKey<double> maxNorm{"strategy.max_norm"};
inline constexpr PlanKey<bool> lazyInit{"strategy.lazy_init"};

} // namespace keys::gemini

} // namespace headroom
