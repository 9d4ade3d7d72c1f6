#pragma once

#include <cstdint>

namespace headroom {

/// An index into Architecture::modules.
enum class ModuleId : std::int32_t { None = -1, Root = 0 };

/// An index into Architecture::parameters.
enum class ParameterId : std::int32_t {};

constexpr int indexOf(ModuleId id) {
    return static_cast<int>(id);
}

constexpr int indexOf(ParameterId id) {
    return static_cast<int>(id);
}

} // namespace headroom
