#include "core/configs/importing/gathering.h"
#include "core/configs/strategies/strategy_config.h"
#include "core/plan/strategy/pytorch_options.h"

namespace headroom {
namespace {

/// `own` are the keys that only this version has.
void settleFsdp(std::initializer_list<KeyPath> own, Gathering& found) {
    if (found.usesAccelerate)
        found.fsdp.offer(keys::fsdp::noSync,
                         guessed(true, "Gradients are assumed to be reduced once a step, as Trainer and "
                                       "accelerate do. Every GPU then holds whole gradients."));
    for (const auto& [key, option] : found.fsdp.items())
        if (isOneOf(key, own) ||
            isOneOf(key, {keys::fsdp::parameterType, keys::fsdp::reduceType, keys::cpuOffload, keys::fsdp::init}) ||
            (key == keys::fsdp::noSync && found.plan.countOf(keys::accumulation, 1) > 1))
            found.plan.offer(key, option);
    if (found.fsdp.isOn("checkpoints"))
        found.plan.force(keys::checkpointing, found.fsdp.find("checkpoints")->implies(Checkpointing::Full));
}

void settleFsdp1(const Plan& /*outline*/, Gathering& found) {
    using namespace keys::fsdp;
    settleFsdp({sharding, backwardPrefetch, forwardPrefetch, useOriginalParameters, limitAllGathers}, found);
}

void settleFsdp2(const Plan& /*outline*/, Gathering& found) {
    settleFsdp({keys::fsdp::reshardAfterForward, keys::fsdp::pinMemory}, found);
}

int stageOfFsdp1(const EffectivePlan& plan) {
    const ShardingStrategy sharding = plan.plan.strategy->as<Fsdp1Options>()->sharding;
    return sharding == ShardingStrategy::NoShard ? 0 : sharding == ShardingStrategy::ShardGradOp ? 2 : 3;
}

int stageOfFsdp2(const EffectivePlan& plan) {
    return plan.has(keys::fsdp::reshardAfterForward, false) ? 2 : 3;
}

} // namespace

StrategyConfig configOf(StrategyTag<Fsdp1Options> /*tag*/) {
    return {.launch = Launch::Fsdp,
            .nearestZeroStage = stageOfFsdp1,
            .nativeFile = SourceKind::Accelerate,
            .fsdpVersion = 1,
            .scriptsKeys = {keys::fsdp::noSync, keys::fsdp::limitAllGathers},
            .settleOptions = settleFsdp1};
}

StrategyConfig configOf(StrategyTag<Fsdp2Options> /*tag*/) {
    return {.launch = Launch::Fsdp,
            .nearestZeroStage = stageOfFsdp2,
            .nativeFile = SourceKind::Accelerate,
            .fsdpVersion = 2,
            .scriptsKeys = {keys::fsdp::noSync},
            .takesParallelDegrees = true,
            .settleOptions = settleFsdp2};
}

} // namespace headroom
