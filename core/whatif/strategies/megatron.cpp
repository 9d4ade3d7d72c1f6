#include "core/plan/strategy/megatron_options.h"
#include "core/whatif/explore/parallel_layouts.h"
#include "core/whatif/strategies/common_fixes.h"
#include "core/whatif/strategies/strategy_whatif.h"

namespace headroom {
namespace {

class MegatronWhatIf : public WhatIfFor<MegatronOptions> {
public:
    void share(const Plan& plan, Sharing& sharing) const override {
        const MegatronOptions& megatron = optionsOf(plan);
        sharing.optimizerShards = megatron.distributedOptimizer ? sharing.replicas : 1;
        sharing.reduceType = megatron.gradientType;
        sharing.updatesInFp32 = true;
    }

    [[nodiscard]] LayoutMap layoutMap(const Plan& plan) const override { return layersByStage(plan); }

    [[nodiscard]] StateEstimate stateEstimate(const Plan& /*plan*/) const override { return StateEstimate::Counted; }

    [[nodiscard]] bool shapesPasses() const override { return true; }

    [[nodiscard]] std::optional<int> recomputedLayers(const Plan& plan) const override {
        return optionsOf(plan).recomputedLayers;
    }

    [[nodiscard]] std::optional<Fix> fullSharding(const Plan& plan) const override {
        return fixes::onlyIf(!optionsOf(plan).distributedOptimizer,
                             {"Use the distributed optimizer",
                              "It moves as many bytes as before.",
                              {setting(keys::megatron::distributedOptimizer, true)}});
    }

    [[nodiscard]] std::vector<Route> routesTo(const FrameworkSwitch& change) const override {
        if (change.hasOneGpu() || !convertsToMegatron(*change.neutral().model))
            return {};
        std::vector<Route> routes;
        for (LayoutKeys& layout : parallelLayouts(change.neutral(), true, true)) {
            layout.values.insert(layout.values.begin(), KeyValue(keys::megatron::distributedOptimizer, true));
            routes.push_back(change.withMaster("Megatron with " + layout.text,
                                               strategySection(MegatronOptions::name, layout.values)));
            routes.back().front().cost += " The checkpoint must be converted.";
        }
        return routes;
    }

    [[nodiscard]] bool hasParallelLayouts() const override { return true; }

    [[nodiscard]] std::vector<Fix> otherLayouts(const StartingPlan& origin, const Plan& neutral) const override {
        std::vector<Fix> others;
        for (const LayoutKeys& layout : parallelLayouts(neutral, true, true))
            if (layout.text != layoutText(origin.plan.strategy->parallelism))
                others.push_back(layout.fix());
        return others;
    }
};

} // namespace

std::unique_ptr<StrategyWhatIf> whatIfOf(StrategyTag<MegatronOptions> /*tag*/) {
    return std::make_unique<MegatronWhatIf>();
}

} // namespace headroom
