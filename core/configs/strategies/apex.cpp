#include "core/configs/strategies/strategy_config.h"
#include "core/plan/strategy/apex_options.h"

namespace headroom {

StrategyConfig configOf(StrategyTag<ApexOptions> /*tag*/) {
    return {.launch = Launch::Zero, .nearestZeroStage = alwaysStage<2>, .scriptsKeys = {keys::apex::bucketSize}};
}

} // namespace headroom
