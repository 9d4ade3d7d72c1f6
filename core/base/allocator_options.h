#pragma once

#include "core/base/quantities.h"

#include <optional>
#include <vector>

namespace headroom {

/// PYTORCH_ALLOC_CONF.
struct AllocatorOptions {
    bool expandableSegments = false;
    std::optional<Bytes> maxSplitSize;
    /// roundup_power2_divisions, for requests of up to 2 MiB and then for each doubling. Empty if it is off.
    std::vector<std::int64_t> roundingDivisions;
};

} // namespace headroom
