#include "core/configs/strategies/strategy_config.h"

#include "core/plan/strategy/strategy_list.h"
#include "generated/configs_descriptors.h"

namespace headroom {

const StrategyConfig& strategyConfigOf(std::string_view kind) {
    static const auto table = Strategies::table([](auto tag) { return configOf(tag); });
    return table[Strategies::rowOf(kind)];
}

} // namespace headroom
