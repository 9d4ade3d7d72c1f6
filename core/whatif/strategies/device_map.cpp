#include "core/plan/strategy/device_map_options.h"
#include "core/whatif/strategies/strategy_whatif.h"

#include <fmt/format.h>

#include <map>

namespace headroom {
namespace {

LayoutMap layersByDevice(const Plan& plan, const Placement& placement) {
    const int gpus = plan.cluster.gpusPerNode();
    std::map<int, LayoutMap::Row> rows;
    for (int gpu = 0; gpu < gpus; ++gpu)
        rows[gpu].name = fmt::format("GPU {}", gpu);
    for (const ModuleId unit : mappedUnits(*plan.model)) {
        const MapDevice device = deviceOf(*plan.model, placement, unit);
        LayoutMap::Row& row = rows[isGpu(device) ? indexOf(device) : gpus - indexOf(device)];
        row.name = isGpu(device) ? row.name : device == MapDevice::Cpu ? "CPU" : "Disk";
        row.pieces.push_back(pieceOf(plan, unit));
    }
    LayoutMap map{"Layers on each device"};
    for (auto& entry : rows)
        map.rows.push_back(std::move(entry.second));
    return map;
}

class DeviceMapWhatIf : public WhatIfFor<DeviceMapOptions> {
public:
    /// Nothing is sharded or offloaded.
    void share(const Plan& /*plan*/, Sharing& /*sharing*/) const override {}

    [[nodiscard]] LayoutMap layoutMap(const Plan& plan) const override {
        return layersByDevice(plan, optionsOf(plan).placement);
    }

    [[nodiscard]] StateEstimate stateEstimate(const Plan& /*plan*/) const override { return StateEstimate::None; }

    [[nodiscard]] std::vector<Fix> otherStages(const Plan& /*plan*/) const override {
        std::vector<Fix> maps;
        for (const Choice<MapMode>& rule : keys::device_map::modeChoices)
            if (rule.word.starts_with("balanced"))
                maps.push_back(
                    {fmt::format("Use the device map \"{}\"", rule.word),
                     "",
                     {{keys::device_map::mode.text(), Json(rule.word).dump()}, removal(keys::device_map::maxMemory)}});
        return maps;
    }
};

} // namespace

std::unique_ptr<StrategyWhatIf> whatIfOf(StrategyTag<DeviceMapOptions> /*tag*/) {
    return std::make_unique<DeviceMapWhatIf>();
}

} // namespace headroom
