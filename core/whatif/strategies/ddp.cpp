#include "core/plan/strategy/pytorch_options.h"
#include "core/whatif/strategies/common_fixes.h"
#include "core/whatif/strategies/strategy_whatif.h"

namespace headroom {
namespace {

class SingleWhatIf : public WhatIfFor<SingleOptions> {
public:
    /// Nothing is sharded or offloaded.
    void share(const Plan& /*plan*/, Sharing& /*sharing*/) const override {}

    [[nodiscard]] LayoutMap layoutMap(const Plan& plan) const override { return wholeLayers(plan); }

    [[nodiscard]] StateEstimate stateEstimate(const Plan& /*plan*/) const override { return StateEstimate::Counted; }

    [[nodiscard]] std::vector<Route> routesTo(const FrameworkSwitch& change) const override {
        if (!change.hasOneGpu())
            return {};
        return {change.withAutocast("plain PyTorch", strategySection(SingleOptions::name))};
    }
};

class DdpWhatIf : public WhatIfFor<DdpOptions> {
public:
    /// Nothing is sharded or offloaded.
    void share(const Plan& /*plan*/, Sharing& /*sharing*/) const override {}

    [[nodiscard]] LayoutMap layoutMap(const Plan& plan) const override { return wholeLayers(plan); }

    [[nodiscard]] StateEstimate stateEstimate(const Plan& /*plan*/) const override { return StateEstimate::Counted; }

    [[nodiscard]] std::optional<Fix> leanBuffers(const Plan& plan) const override {
        return fixes::onlyIf(!optionsOf(plan).gradientAsBucketView, {"Keep gradients in DDP's buckets",
                                                                     "Gradients become views, which costs nothing.",
                                                                     {setting(keys::ddp::gradientAsBucketView, true)}});
    }

    [[nodiscard]] std::vector<Route> routesTo(const FrameworkSwitch& change) const override {
        if (change.hasOneGpu())
            return {};
        return {
            change.withAutocast("DDP", strategySection(DdpOptions::name, {{keys::ddp::gradientAsBucketView, true}}))};
    }
};

} // namespace

std::unique_ptr<StrategyWhatIf> whatIfOf(StrategyTag<SingleOptions> /*tag*/) {
    return std::make_unique<SingleWhatIf>();
}

std::unique_ptr<StrategyWhatIf> whatIfOf(StrategyTag<DdpOptions> /*tag*/) {
    return std::make_unique<DdpWhatIf>();
}

} // namespace headroom
