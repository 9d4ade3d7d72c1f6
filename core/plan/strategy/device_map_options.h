#pragma once

#include "core/plan/sharding/device_map.h"
#include "core/plan/strategy/strategy_options.h"

namespace headroom {

/// from_pretrained(device_map=): one process, with each module on one device.
struct DeviceMapOptions : StrategyOptions {
    static constexpr std::string_view name = "device_map";
    static constexpr bool isProbed = true;

    Placement placement; ///< of the model as it is loaded, before any adapters

    [[nodiscard]] bool spansGpus() const override { return true; }
    [[nodiscard]] std::string kind() const override { return std::string(name); }
    [[nodiscard]] std::string summary() const override { return "device map"; }
};

namespace keys::device_map {

inline constexpr PlanKey<Json> maxMemory{"strategy.max_memory"};
inline constexpr PlanKey<Json> map{"strategy.device_map"};
/// The same key as `map`, where it names a rule in place of a device for each module.
inline constexpr Choice<MapMode> modeChoices[] = {{"auto", "Auto", MapMode::Balanced},
                                                  {"balanced", "Balanced", MapMode::Balanced},
                                                  {"balanced_low_0", "Balanced, low on GPU 0", MapMode::LowOnFirst},
                                                  {"sequential", "Sequential", MapMode::Sequential}};
inline constexpr PlanKey<MapMode> mode{map.path, modeChoices};

} // namespace keys::device_map

} // namespace headroom
