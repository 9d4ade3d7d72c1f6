#pragma once

#include "core/base/json.h"

#include <nlohmann/json.hpp>

#include <optional>
#include <string>

namespace headroom {

struct GpuList {
    Json cards;                        ///< as in a plan's cluster.gpus
    std::optional<std::int64_t> nodes; ///< if it is set, the cards are one node's; otherwise they are all there are
    bool hasCount = false;
};

/// "8xa100-80gb", "a100-80gb", "4x24GiB", "2xv100-32gb+4xrtx-3090", or "4x8xh100-80gb" for four nodes of eight.
/// Throws InputError naming --gpus.
GpuList parseGpuList(const std::string& text);

} // namespace headroom
