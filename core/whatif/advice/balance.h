#pragma once

#include "core/engine/trial.h"

#include <map>

namespace headroom {

/// A device map that evens out the training peaks.
struct Balance {
    /// Either of the two ways to ask for it: `max_memory` under "sequential", or the explicit map.
    [[nodiscard]] Json maxMemory() const;
    [[nodiscard]] Json explicitMap() const;
    [[nodiscard]] Fix fix() const;

    std::map<int, Bytes> limits; ///< by GPU
    Trial trial;
};

/// Keeps the layers in order, and makes the fullest card as empty as it can be, as a share of its capacity.
/// The plan's strategy is replaced. Nothing if it is cancelled, or the plan cannot run under a device map.
std::optional<Balance> balance(
    const PlanDocument& document, const Cancelled& cancelled = [] { return false; });

} // namespace headroom
