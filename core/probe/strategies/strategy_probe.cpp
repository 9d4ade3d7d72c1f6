#include "core/probe/strategies/strategy_probe.h"

#include "core/base/error.h"
#include "core/plan/strategy/strategy_list.h"
#include "generated/probe_descriptors.h"

namespace headroom {

const StrategyProbe& probeOf(const Plan& plan) {
    static const auto table =
        Strategies::table([]<class Options>(StrategyTag<Options> tag) -> std::unique_ptr<StrategyProbe> {
            if constexpr (Options::isProbed)
                return probeOf(tag);
            else
                return nullptr;
        });
    const auto& probe = table[Strategies::rowOf(plan.strategy->kind())];
    if (!probe)
        throw InputError(keys::strategyKind.text(), "the probe does not run " + plan.strategy->summary());
    return *probe;
}

} // namespace headroom
