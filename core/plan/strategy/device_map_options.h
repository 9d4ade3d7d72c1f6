#pragma once

#include "core/plan/strategy/strategy_options.h"
#include "core/plan/sharding/device_map.h"

namespace headroom {

/// from_pretrained(device_map=): one process, with each module on one device.
struct DeviceMapOptions : StrategyOptions {
    Placement placement; ///< of the model as it is loaded, before any adapters

    [[nodiscard]] bool spansGpus() const override { return true; }
    [[nodiscard]] std::string kind() const override { return "device_map"; }
    [[nodiscard]] std::string summary() const override { return "device map"; }
};

} // namespace headroom
