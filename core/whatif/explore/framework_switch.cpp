#include "core/whatif/explore/framework_switch.h"

#include "core/whatif/advice/edits.h"

namespace headroom {

FrameworkSwitch::FrameworkSwitch(const StartingPlan& origin, const Premise& premise, const Plan& neutral)
    : origin_(origin), neutral_(neutral), needsFp16_(premise.needsFp16),
      hasAdapters_(neutral.training.lora.has_value()),
      compute_(premise.needsFp16 ? DType::Fp16 : origin.sharing.computeType),
      isMixed_(isHalf(compute_) && !hasAdapters_ && (origin.sharing.updatesInFp32 || premise.needsFp16)) {}

Route FrameworkSwitch::withMaster(const std::string& name, const Json& strategy) const {
    Route route = to(name, strategy, compute_, {});
    if (isHalf(compute_) && !isMixed_ && !hasAdapters_) {
        route.front().altersMathematics = true;
        route.front().cost += " It updates an fp32 copy of the weights, which this plan does not.";
    }
    return route;
}

Route FrameworkSwitch::withAutocast(const std::string& name, const Json& strategy) const {
    const bool casts = isMixed_ || (hasAdapters_ && origin_.plan.training.autocast);
    return to(name, strategy, isMixed_ ? DType::Fp32 : compute_, casts ? std::optional(compute_) : std::nullopt);
}

Route FrameworkSwitch::withOwnCast(const std::string& name, const Json& strategy) const {
    return to(name, strategy, isMixed_ ? DType::Fp32 : compute_, {});
}

Route FrameworkSwitch::to(const std::string& name, const Json& strategy, DType weights,
                          std::optional<DType> autocast) const {
    const Training& training = origin_.plan.training;
    const bool keepsFramework = strategy.at(std::string(keys::strategyKind.name())) == origin_.plan.strategy->kind();
    // The batch is written out, because it may have come from a DeepSpeed config that this change removes.
    Route route{{"Switch to " + name,
                 keepsFramework ? "" : "The training script needs that framework.",
                 {setting(keys::strategy, strategy), setting(keys::weights, weights), setting(keys::autocast, autocast),
                  removal(keys::loadType), setting(keys::microBatch, training.microBatch),
                  setting(keys::accumulation, training.gradientAccumulation)}}};
    if (needsFp16_)
        route.push_back(
            {"Compute in fp16", "The card has no bf16; fp16 needs loss scaling, and can overflow.", {}, true});
    return route;
}

} // namespace headroom
