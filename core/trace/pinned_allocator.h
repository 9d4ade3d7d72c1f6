#pragma once

#include "core/base/quantities.h"

#include <array>

namespace headroom {

/// PyTorch's pinned host allocator. It rounds every request up to a power of two, keeps freed blocks for good,
/// and reuses one only for a request of the same rounded size.
/// Follows ATen/core/CachingHostAllocator.h: CachingHostAllocatorImpl::allocate, free, process_events.
class PinnedAllocator {
public:
    static Bytes rounded(Bytes request);

    void allocate(Bytes request);
    void free(Bytes request);
    /// Freed while a copy may still read it: not reusable until synchronize().
    void freeInUse(Bytes request);
    void synchronize();

    [[nodiscard]] Bytes allocated() const { return allocated_; }
    [[nodiscard]] Bytes reserved() const { return reserved_; }

private:
    using CountBySize = std::array<int, 64>;

    CountBySize cached_{};
    CountBySize inUse_{};
    bool anyInUse_ = false;
    Bytes allocated_;
    Bytes reserved_;
};

} // namespace headroom
