#include "core/configs/strategies/strategy_config.h"
#include "core/plan/strategy/megatron_options.h"

namespace headroom {
namespace {

int stageOfMegatron(const EffectivePlan& plan) {
    return plan.plan.strategy->as<MegatronOptions>()->distributedOptimizer ? 1 : 0;
}

/// Megatron has one Adam kernel and one checkpoint format, whatever the plan asks for.
void normalizeMegatron(EffectivePlan& plan) {
    plan.settings.erase(keys::optimizerImpl);
    if (plan.plan.training.save == SaveKind::Full)
        plan.set(keys::save, SaveKind::Sharded);
}

} // namespace

StrategyConfig configOf(StrategyTag<MegatronOptions> /*tag*/) {
    return {.launch = Launch::Zero,
            .nearestZeroStage = stageOfMegatron,
            .nativeFile = SourceKind::Script,
            .normalize = normalizeMegatron,
            .takesParallelDegrees = true};
}

} // namespace headroom
