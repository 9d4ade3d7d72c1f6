#include "core/base/scoped.h"
#include "core/plan/sharding/groups.h"
#include "core/plan/strategy/device_map_options.h"
#include "runtime/train/ops/elementwise.h"
#include "runtime/train/strategies/single.h"

namespace headroom::runtime {
namespace {

/// One process, with each module on its own GPU and its input copied there.
class DeviceMapStrategy : public SingleStrategy {
public:
    explicit DeviceMapStrategy(Executor& executor)
        : SingleStrategy(executor), placement_(plan.strategy->as<DeviceMapOptions>()->placement) {}

    void load() override {
        for (const ParameterId parameter : allParameters) {
            const Scoped gpu(executor.site.gpu,
                             indexOf(placed(model, placement_, model[parameter].module).value_or(MapDevice())));
            executor.place(parameter, makeWeight(parameter, storedTypeOf(plan, parameter)));
        }
    }

    void beforeForward(ModuleId module, Tensor& input) override {
        const std::optional<MapDevice> device = placed(model, placement_, module);
        if (!device)
            return;
        executor.site.gpu = indexOf(*device);
        // A block copies its own input, inside its checkpoint.
        if (model[module].kind != ModuleKind::Block)
            input = moveTo(input, executor.site.gpu);
    }

private:
    const Placement& placement_;
};

} // namespace

StrategyMaker makerOf(StrategyTag<DeviceMapOptions> /*tag*/) {
    return
        [](Executor& executor) -> std::unique_ptr<Strategy> { return std::make_unique<DeviceMapStrategy>(executor); };
}

} // namespace headroom::runtime
