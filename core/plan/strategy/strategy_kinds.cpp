#include "core/plan/strategy/strategy_kinds.h"

#include "core/plan/strategy/strategy_list.h"
#include "generated/plan_descriptors.h"

namespace headroom {

std::span<const StrategyKind> strategyKinds() {
    static const auto kinds = Strategies::table([](auto tag) { return kindOf(tag); });
    return kinds;
}

const StrategyKind& kindOf(const Plan& plan) {
    return strategyKinds()[Strategies::rowOf(plan.strategy->kind())];
}

const StrategyKind& readStrategyKind(Form& strategy, const Plan& plan) {
    const std::string_view usual = plan.cluster.worldSize() == 1 ? SingleOptions::name : DdpOptions::name;
    const StrategyKind* fallback = strategyKinds().data();
    std::vector<Choice<const StrategyKind*>> choices;
    for (const StrategyKind& kind : strategyKinds()) {
        choices.push_back({kind.name, kind.label, &kind});
        if (kind.name == usual)
            fallback = &kind;
    }
    return *strategy.choice(
        {.name = keys::strategyKind.name(),
         .label = "Strategy",
         .help = "What each GPU holds. DDP copies everything to every GPU; the others divide optimizer state, "
                 "gradients or weights among them, and add buffers to gather and reduce in.",
         .frameworkName = "distributed_type"},
        fallback, choices);
}

} // namespace headroom
