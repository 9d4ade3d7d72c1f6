#pragma once

#include "core/base/quantities.h"

#include <filesystem>

namespace headroom {

/// What this process may use of the machine, within the limits of its container or batch job.
struct HostResources {
    Bytes totalMemory;
    Bytes availableMemory; ///< without swapping
    int cores = 1;
};

/// Reads /proc and the control groups, version 1 or 2, under `root`.
HostResources readHostResources(const std::filesystem::path& root = "/");

} // namespace headroom
