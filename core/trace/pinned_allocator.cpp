#include "core/trace/pinned_allocator.h"

#include <bit>

namespace headroom {
namespace {

std::size_t sizeClassOf(Bytes request) {
    return std::bit_width(static_cast<std::uint64_t>(request.count() - 1));
}

} // namespace

Bytes PinnedAllocator::rounded(Bytes request) {
    if (request.isZero())
        return request;
    if (sizeClassOf(request) > 62)
        throwSizeOverflow();
    return Bytes(std::int64_t{1} << sizeClassOf(request));
}

void PinnedAllocator::allocate(Bytes request) {
    if (request.isZero())
        return;
    allocated_ += rounded(request);
    if (int& cached = cached_[sizeClassOf(request)]; cached > 0)
        --cached;
    else
        reserved_ += rounded(request);
}

void PinnedAllocator::free(Bytes request) {
    if (request.isZero())
        return;
    allocated_ -= rounded(request);
    ++cached_[sizeClassOf(request)];
}

void PinnedAllocator::freeInUse(Bytes request) {
    if (request.isZero())
        return;
    allocated_ -= rounded(request);
    ++inUse_[sizeClassOf(request)];
    anyInUse_ = true;
}

void PinnedAllocator::synchronize() {
    if (!anyInUse_)
        return;
    for (std::size_t size = 0; size < cached_.size(); ++size)
        cached_[size] += inUse_[size];
    inUse_ = {};
    anyInUse_ = false;
}

} // namespace headroom
