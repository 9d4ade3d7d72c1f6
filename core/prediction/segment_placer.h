#pragma once

#include "core/trace/caching_allocator.h"
#include "core/trace/ledger.h"

#include <span>

namespace headroom {

/// Lays the allocator model's segments out as a recording's were: it starts from the inherited ones, and gives new
/// ones addresses in the order of the real ones.
class SegmentPlacer {
public:
    SegmentPlacer(const Ledger& ledger, Bytes capacity, CachingAllocator& allocator);

    /// Fills in the block of each allocation that was made before the recording began, and returns how many there are.
    std::size_t inherit(std::span<BlockId> blocks);

    BlockId allocate(AllocationId id);

private:
    const Ledger& ledger_;
    const RecordedSegments& segments_;
    CachingAllocator& allocator_;
    std::int64_t spacing_ = 0;   ///< between addresses, so wide that no two segments overlap
    std::int64_t nextSpare_ = 0; ///< the order of a segment that the model takes although the real allocator did not
    std::size_t nextTaken_ = 0;
};

} // namespace headroom
