#pragma once

#include "core/plan/strategy/strategy_options.h"

namespace headroom {

struct Plan;

struct MegatronOptions : StrategyOptions {
    static constexpr std::string_view name = "megatron";
    static constexpr bool isProbed = false;

    bool distributedOptimizer = false;
    DType gradientType = DType::Fp32;
    std::optional<int> recomputedLayers; ///< recompute_method "block": the first of each chunk; unset means all
    int layersPerCheckpoint = 1;
    bool fusesAccumulation = true;
    bool compilesLoss = false;
    bool hasGradientBuffer = true;

    [[nodiscard]] std::string kind() const override { return std::string(name); }
    [[nodiscard]] std::string summary() const override { return "Megatron" + parallelSummary(); }
};

/// Whether Transformer Engine has a fused attention kernel for the plan's type on all of its cards.
bool megatronFusesAttention(const Plan& plan);

namespace keys::megatron {

inline constexpr PlanKey<bool> distributedOptimizer{"strategy.distributed_optimizer"};
inline constexpr PlanKey<DType> gradientType{"strategy.grad_dtype"};
inline constexpr PlanKey<bool> fusesAccumulation{"strategy.gradient_accumulation_fusion"};
inline constexpr PlanKey<bool> hasGradientBuffer{"strategy.contiguous_grad_buffer"};
inline constexpr PlanKey<std::int64_t> recomputedLayers{"strategy.recompute_num_layers"};
inline constexpr PlanKey<std::int64_t> vocabularyStep{"strategy.make_vocab_size_divisible_by"};
inline constexpr Choice<bool> compilesLossChoices[] = {{"te", "Transformer Engine", false}, {"native", "Native", true}};
inline constexpr PlanKey<bool> compilesLoss{"strategy.cross_entropy_fusion_impl", compilesLossChoices};
inline constexpr Choice<bool> recomputesInBlockChoices[] = {{"uniform", "Uniform", false}, {"block", "Block", true}};
inline constexpr PlanKey<bool> recomputesInBlock{"strategy.recompute_method", recomputesInBlockChoices};

} // namespace keys::megatron

} // namespace headroom
