#include "core/configs/importing/gathering.h"
#include "core/configs/strategies/strategy_config.h"
#include "core/plan/strategy/pytorch_options.h"

namespace headroom {
namespace {

void settleDdp(const Plan& /*outline*/, Gathering& found) {
    if (found.usesAccelerate && found.hasRecipe && found.ddp.find(keys::ddp::findUnusedParameters) == nullptr)
        found.ddp.offer(
            keys::ddp::findUnusedParameters,
            byDefault(found.plan.isOn(keys::lora) || !found.plan.has(keys::checkpointing, Checkpointing::Full),
                      "Trainer looks for unused parameters under LoRA, or without checkpointing"));
    for (const auto& [key, option] : found.ddp.items())
        found.plan.offer(key, option);
}

} // namespace

StrategyConfig configOf(StrategyTag<SingleOptions> /*tag*/) {
    return {.launch = Launch::OneProcess, .nearestZeroStage = alwaysStage<0>, .nativeFile = SourceKind::Accelerate};
}

StrategyConfig configOf(StrategyTag<DdpOptions> /*tag*/) {
    return {.launch = Launch::Ddp,
            .nearestZeroStage = alwaysStage<0>,
            .nativeFile = SourceKind::Accelerate,
            .scriptsKeys = {keys::ddp::gradientAsBucketView, keys::ddp::bucketSize, keys::ddp::findUnusedParameters},
            .settleOptions = settleDdp};
}

} // namespace headroom
