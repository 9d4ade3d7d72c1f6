#pragma once

#include "core/plan/plan.h"

#include <map>

namespace headroom {

/// A GPU's number, or one of these.
enum class MapDevice : std::int16_t { Disk = -2, Cpu = -1 };

constexpr bool isGpu(MapDevice device) {
    return device > MapDevice::Cpu;
}
constexpr int indexOf(MapDevice device) {
    return static_cast<int>(device);
}
/// "0", "cpu" or "disk".
std::string nameOf(MapDevice device);

/// By module; unset for one whose parts are on several devices.
using Placement = std::vector<std::optional<MapDevice>>;

enum class MapMode : std::uint8_t { Balanced, LowOnFirst, Sequential };

struct MemoryLimits {
    std::map<int, Bytes> gpus;
    std::optional<Bytes> cpu;
    bool areDetected = false; ///< the user gave no max_memory
};

/// As transformers' from_pretrained places the model.
Placement inferDeviceMap(const Plan& plan, MapMode mode, MemoryLimits limits);

/// Null for a module on several devices. One that was added after loading is where its parent is.
std::optional<MapDevice> placed(const Architecture& model, const Placement& placement, ModuleId module);

/// The device of a module's first weight.
MapDevice deviceOf(const Architecture& model, const Placement& placement, ModuleId module);

/// The modules that a map never splits, in order: the blocks, and the modules with weights outside them.
std::vector<ModuleId> mappedUnits(const Architecture& model);

} // namespace headroom
