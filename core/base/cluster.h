#pragma once

#include "core/base/gpu.h"

#include <vector>

namespace headroom {

/// Identical nodes.
struct Cluster {
    int nodes = 1;
    std::vector<Gpu> gpus;           ///< one node's cards in rank order, an entry each
    std::optional<Bytes> hostMemory; ///< a node's; unknown means no host verdict
    std::optional<Bytes> nvme;       ///< a node's free space for offload

    [[nodiscard]] int gpusPerNode() const { return static_cast<int>(gpus.size()); }
    [[nodiscard]] int worldSize() const { return nodes * gpusPerNode(); }
    [[nodiscard]] const Gpu& gpuOf(Rank rank) const { return gpus[indexOf(rank) % gpusPerNode()]; }
};

} // namespace headroom
