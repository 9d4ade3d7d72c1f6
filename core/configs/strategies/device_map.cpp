#include "core/configs/importing/settle.h"
#include "core/configs/strategies/strategy_config.h"
#include "core/plan/strategy/device_map_options.h"

#include <algorithm>

namespace headroom {
namespace {

/// Names a module once if all of it is on one device, and otherwise names its parts.
void addPlacement(const Architecture& model, const Placement& placement, ModuleId module, Json& map) {
    if (model.parametersUnder(module).empty())
        return;
    const std::optional<MapDevice> device = placed(model, placement, module);
    const std::vector<ModuleId>& children = model[module].children;
    Json parts = Json::object();
    for (const ModuleId child : children)
        addPlacement(model, placement, child, parts);
    const Json own = !device ? Json() : isGpu(*device) ? Json(indexOf(*device)) : Json(nameOf(*device));
    const Json first = parts.empty() ? own : parts.front();
    const bool isWhole = std::all_of(parts.begin(), parts.end(), [&](const Json& each) { return each == first; }) &&
                         (model[module].parameters.empty() || own == first);
    if (isWhole || (!model[module].parameters.empty() && device))
        map[model.pathOf(module)] = isWhole ? first : own;
    if (!isWhole)
        map.update(parts);
}

/// The placement as transformers takes it: GPUs by number, and "cpu" and "disk" by name.
void spellOutDeviceMap(EffectivePlan& plan) {
    Json map = Json::object();
    addPlacement(*plan.plan.model, plan.plan.strategy->as<DeviceMapOptions>()->placement, ModuleId::Root, map);
    plan.set(keys::device_map::map, map);
}

} // namespace

StrategyConfig configOf(StrategyTag<DeviceMapOptions> /*tag*/) {
    return {.launch = Launch::OneProcess,
            .nearestZeroStage = alwaysStage<0>,
            .nativeFile = SourceKind::DeviceMap,
            .normalize = spellOutDeviceMap,
            .settleOptions = settleDeviceMap};
}

} // namespace headroom
