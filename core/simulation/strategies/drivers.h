#pragma once

#include "core/simulation/strategies/strategy.h"

namespace headroom::sim {

extern const StrategyDriver singleDriver;
extern const StrategyDriver ddpDriver;
extern const StrategyDriver fsdp1Driver;
extern const StrategyDriver fsdp2Driver;
extern const StrategyDriver deepSpeedDriver;
extern const StrategyDriver lowLevelZeroDriver;
extern const StrategyDriver geminiDriver;
extern const StrategyDriver apexDriver;
extern const StrategyDriver deviceMapDriver;
extern const StrategyDriver megatronDriver;

const StrategyDriver& driverFor(const StrategyOptions& options);

} // namespace headroom::sim
