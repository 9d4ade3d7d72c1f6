#include "core/configs/strategies/strategy_config.h"
#include "core/plan/strategy/colossalai_options.h"

namespace headroom {
namespace {

int stageOfLowLevelZero(const EffectivePlan& plan) {
    return plan.plan.strategy->as<LowLevelZeroOptions>()->stage;
}

} // namespace

StrategyConfig configOf(StrategyTag<LowLevelZeroOptions> /*tag*/) {
    return {.launch = Launch::Zero, .nearestZeroStage = stageOfLowLevelZero, .nativeFile = SourceKind::ColossalAi};
}

StrategyConfig configOf(StrategyTag<GeminiOptions> /*tag*/) {
    return {.launch = Launch::Zero, .nearestZeroStage = alwaysStage<3>, .nativeFile = SourceKind::ColossalAi};
}

} // namespace headroom
