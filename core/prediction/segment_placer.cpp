#include "core/prediction/segment_placer.h"

#include <algorithm>

namespace headroom {

SegmentPlacer::SegmentPlacer(const Ledger& ledger, Bytes capacity, CachingAllocator& allocator)
    : ledger_(ledger), segments_(*ledger.recorded), allocator_(allocator) {
    Bytes longest = capacity;
    for (const Allocation& allocation : ledger.allocations())
        longest = std::max(longest, allocation.bytes);
    for (const RecordedSegments::Inherited& segment : segments_.inherited) {
        Bytes size;
        for (const RecordedSegments::Block& block : segment.blocks)
            size += block.size;
        longest = std::max(longest, size);
        nextSpare_ = std::max(nextSpare_, segment.order + 1);
    }
    for (const RecordedSegments::Taken& segment : segments_.taken)
        nextSpare_ = std::max(nextSpare_, segment.order + 1);
    // An inherited expandable segment has a whole address range after it, and rounding may double a request.
    spacing_ = roundUp(3 * (longest + CachingAllocator::sharedSegment), CachingAllocator::sharedSegment).count();
}

std::size_t SegmentPlacer::inherit(std::span<BlockId> blocks) {
    std::size_t owners = 0;
    for (const RecordedSegments::Inherited& segment : segments_.inherited) {
        std::vector<Bytes> sizes;
        sizes.reserve(segment.blocks.size());
        for (const RecordedSegments::Block& block : segment.blocks)
            sizes.push_back(block.size);
        allocator_.placeNextSegment(checkedProduct(segment.order, spacing_));
        const std::vector<BlockId> ids =
            allocator_.adoptSegment(sizes, static_cast<int>(segment.stream), segment.isSmall);
        for (std::size_t index = 0; index < ids.size(); ++index) {
            if (segment.blocks[index].owner == AllocationId::None) {
                allocator_.free(ids[index]);
                continue;
            }
            blocks[static_cast<std::size_t>(segment.blocks[index].owner)] = ids[index];
            ++owners;
        }
    }
    return owners;
}

BlockId SegmentPlacer::allocate(AllocationId id) {
    const bool tookSegment = nextTaken_ < segments_.taken.size() && segments_.taken[nextTaken_].request == id;
    const std::int64_t address =
        checkedProduct(tookSegment ? segments_.taken[nextTaken_++].order : nextSpare_, spacing_);
    allocator_.placeNextSegment(address);
    const BlockId block = allocator_.allocate(ledger_[id].bytes, static_cast<int>(ledger_[id].stream));
    if (!tookSegment && block != BlockId::None && allocator_.addressOf(block) >= address)
        ++nextSpare_;
    return block;
}

} // namespace headroom
