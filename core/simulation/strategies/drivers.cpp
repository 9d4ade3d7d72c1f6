#include "core/simulation/strategies/drivers.h"

#include "core/base/error.h"

#include <map>

namespace headroom::sim {

const StrategyDriver& driverFor(const StrategyOptions& options) {
    static const std::map<std::string, const StrategyDriver*> drivers{
        {"single", &singleDriver},
        {"ddp", &ddpDriver},
        {"fsdp1", &fsdp1Driver},
        {"fsdp2", &fsdp2Driver},
        {"deepspeed", &deepSpeedDriver},
        {"colossalai_zero", &lowLevelZeroDriver},
        {"colossalai_gemini", &geminiDriver},
        {"apex_distributed_adam", &apexDriver},
        {"device_map", &deviceMapDriver},
        {"megatron", &megatronDriver},
    };
    const auto found = drivers.find(options.kind());
    if (found == drivers.end())
        throw InputError("strategy.kind", "\"" + options.kind() + "\" cannot be simulated");
    return *found->second;
}

} // namespace headroom::sim
