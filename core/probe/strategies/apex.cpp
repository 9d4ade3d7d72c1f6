#include "core/plan/strategy/apex_options.h"
#include "core/probe/strategies/strategy_probe.h"

namespace headroom {
namespace {

class ApexProbe : public StrategyProbe {
public:
    void adaptState(ProbeAdapter& adapter, const Plan& plan) const override {
        const auto& options = *plan.strategy->as<ApexOptions>();
        adapter.replace(!options.storesParameters, keys::apex::storesParameters, true,
                        options.storesRemainders ? "whole master weights in place of remainders"
                                                 : "master weights kept");
        adapter.document = adapter.document.without(keys::apex::storesRemainders);
    }
};

} // namespace

std::unique_ptr<StrategyProbe> probeOf(StrategyTag<ApexOptions> /*tag*/) {
    return std::make_unique<ApexProbe>();
}

} // namespace headroom
