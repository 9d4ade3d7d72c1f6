#include "core/whatif/strategies/strategy_whatif.h"

#include "core/plan/strategy/strategy_list.h"
#include "generated/whatif_descriptors.h"

namespace headroom {

std::vector<Fix> StrategyWhatIf::otherStages(const Plan& plan) const {
    const std::optional<Fix> fix = fullSharding(plan);
    return fix ? std::vector{*fix} : std::vector<Fix>();
}

const StrategyWhatIf& whatIfOf(std::string_view kind) {
    static const auto table = Strategies::table([](auto tag) { return whatIfOf(tag); });
    return *table[Strategies::rowOf(kind)];
}

} // namespace headroom
