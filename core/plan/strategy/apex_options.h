#pragma once

#include "core/plan/strategy/strategy_options.h"

namespace headroom {

/// DistributedFusedAdam.
struct ApexOptions : StrategyOptions {
    static constexpr std::string_view name = "apex_distributed_adam";
    static constexpr bool isProbed = true;

    double bucketMebibytes = 100;
    bool sealsEachLayer = false;
    DType stateType = DType::Fp32;
    DType gradientType = DType::Fp32;
    DType parameterType = DType::Fp32;
    bool contiguousGradients = false;
    bool contiguousParameters = false;
    bool overlapsGradients = true;
    bool storesParameters = true;
    bool storesRemainders = false;

    [[nodiscard]] std::string kind() const override { return std::string(name); }
    [[nodiscard]] std::string summary() const override { return "Apex DistributedFusedAdam"; }
};

namespace keys::apex {

inline constexpr PlanKey<double> bucketSize{"strategy.bucket_cap_mb"};
inline constexpr PlanKey<DType> stateType{"strategy.dtype"};
inline constexpr PlanKey<DType> gradientType{"strategy.grad_sync_dtype"};
inline constexpr PlanKey<DType> parameterType{"strategy.param_sync_dtype"};
inline constexpr PlanKey<bool> storesParameters{"strategy.store_params"};
inline constexpr PlanKey<bool> storesRemainders{"strategy.store_param_remainders"};
inline constexpr PlanKey<bool> contiguousGradients{"strategy.contiguous_grad_buffer"};
inline constexpr PlanKey<bool> contiguousParameters{"strategy.contiguous_param_buffer"};
inline constexpr PlanKey<bool> overlapsGradients{"strategy.overlap_grad_sync"};
inline constexpr Choice<bool> sealsEachLayerChoices[] = {{"packed", "Packed", false},
                                                         {"per_layer", "Sealed per layer", true}};
inline constexpr PlanKey<bool> sealsEachLayer{"strategy.buckets", sealsEachLayerChoices};

} // namespace keys::apex

} // namespace headroom
