#include "core/recording/device_history.h"

#include "core/trace/caching_allocator.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace headroom::own_run {
namespace {

using Action = TraceEvent::Action;
using SegmentsByAddress = std::map<std::int64_t, RecordedSegment>;

template <class Stretch>
std::int64_t endOf(const Stretch& stretch) {
    return stretch.address + stretch.size.count();
}

void cutOut(SegmentsByAddress& segments, std::int64_t begin, std::int64_t end) {
    auto entry = segments.upper_bound(begin);
    if (entry != segments.begin() && endOf(std::prev(entry)->second) > begin)
        --entry;
    while (entry != segments.end() && entry->first < end) {
        const RecordedSegment whole = entry->second;
        entry = segments.erase(entry);
        if (whole.address < begin)
            segments[whole.address] = {whole.address, Bytes(begin - whole.address), whole.stream, whole.isSmall};
        if (endOf(whole) > end)
            segments[end] = {end, Bytes(endOf(whole) - end), whole.stream, whole.isSmall};
    }
}

void lay(SegmentsByAddress& segments, const RecordedSegment& segment) {
    if (segment.size.isZero())
        return;
    cutOut(segments, segment.address, endOf(segment));
    segments[segment.address] = {segment.address, segment.size, segment.stream, segment.isSmall};
}

/// Pages that were mapped one after another form one expandable segment.
std::vector<RecordedSegment> listSegments(const SegmentsByAddress& segments, bool expandable) {
    std::vector<RecordedSegment> list;
    for (const auto& [address, segment] : segments) {
        if (expandable && !list.empty() && endOf(list.back()) == address && list.back().stream == segment.stream)
            list.back().size += segment.size;
        else
            list.push_back(segment);
    }
    return list;
}

/// A trace gives only requests. In the large pool, a block keeps a remainder that is too small to split off.
void restoreUnsplitRemainders(RecordedSegment& segment) {
    for (std::size_t index = 0; index < segment.blocks.size(); ++index) {
        RecordedBlock& block = segment.blocks[index];
        const std::int64_t next =
            index + 1 < segment.blocks.size() ? segment.blocks[index + 1].address : endOf(segment);
        if (Bytes(next - endOf(block)) <= CachingAllocator::largestSmallRequest)
            block.size = Bytes(next - block.address);
    }
}

} // namespace

DeviceHistory::DeviceHistory(RecordedDevice device, const ProgressHook& progress) : device_(std::move(device)) {
    followAllocations(progress);
    addUpLevels();
}

void DeviceHistory::followAllocations(const ProgressHook& progress) {
    constexpr Moment momentsBetweenReports = 1 << 16;
    std::unordered_map<std::int64_t, std::size_t> liveByAddress;
    for (Moment moment = 1; moment <= std::ssize(device_.trace); ++moment) {
        if (moment % momentsBetweenReports == 0)
            reportProgress(progress, static_cast<double>(moment) / static_cast<double>(device_.trace.size()));
        const TraceEvent& event = eventAt(moment);
        if (event.action != Action::Allocate && event.action != Action::Free)
            continue;
        const RecordedBlock block{event.address, CachingAllocator::rounded(event.size), event.size, event.stack};
        const auto earlier = liveByAddress.extract(event.address);
        if (earlier)
            allocations_[earlier.mapped()].died = moment;
        if (event.action == Action::Allocate) {
            isComplete_ = isComplete_ && !earlier;
            liveByAddress[event.address] = allocations_.size();
            allocations_.push_back({block, moment});
        } else if (!earlier) {
            allocations_.push_back({block, 0, moment});
        }
    }

    for (const RecordedSegment& segment : device_.segments) {
        for (const RecordedBlock& block : segment.blocks) {
            if (const auto traced = liveByAddress.extract(block.address))
                allocations_[traced.mapped()].block.size = block.size;
            else
                allocations_.push_back({block});
        }
    }
    isComplete_ = isComplete_ && liveByAddress.empty();
}

void DeviceHistory::addUpLevels() {
    levels_.reserve(device_.trace.size() + 1);
    RecordedLevel level = levels_.emplace_back();
    RecordedLevel lowest;
    for (const TraceEvent& event : device_.trace) {
        if (event.action == Action::Allocate || event.action == Action::Free)
            level.requested += event.action == Action::Allocate ? event.size : -event.size;
        else if (event.action == Action::Reserve || event.action == Action::Release)
            level.reserved += event.action == Action::Reserve ? event.size : -event.size;
        else if (!failure_)
            failure_ = length();
        lowest = {std::min(lowest.requested, level.requested), std::min(lowest.reserved, level.reserved)};
        levels_.push_back(level);
    }

    RecordedLevel initial{-level.requested, -level.reserved};
    for (const RecordedSegment& segment : device_.segments) {
        initial.reserved += segment.size;
        for (const RecordedBlock& block : segment.blocks)
            initial.requested += block.requested;
    }
    isComplete_ = isComplete_ && initial.requested >= -lowest.requested && initial.reserved >= -lowest.reserved;
    initial = {std::max(initial.requested, -lowest.requested), std::max(initial.reserved, -lowest.reserved)};

    for (Moment moment = 0; moment < length(); ++moment) {
        levels_[moment].requested += initial.requested;
        levels_[moment].reserved += initial.reserved;
        if (levels_[moment].requested > levels_[peakMoment_].requested)
            peakMoment_ = moment;
    }
    peak_ = peakIn(0, length());
}

RecordedLevel DeviceHistory::peakIn(Moment begin, Moment end) const {
    RecordedLevel peak;
    for (Moment moment = begin; moment < end; ++moment)
        peak = {std::max(peak.requested, levels_[moment].requested), std::max(peak.reserved, levels_[moment].reserved)};
    return peak;
}

std::vector<Moment> DeviceHistory::sample(Moment begin, Moment end, int limit) const {
    const Moment stride = std::max<Moment>(1, ceilDiv(end - begin, std::max(limit / 2, 1)));
    const auto byRequested = [](RecordedLevel a, RecordedLevel b) { return a.requested < b.requested; };
    const auto byReserved = [](RecordedLevel a, RecordedLevel b) { return a.reserved < b.reserved; };
    std::vector<Moment> moments;
    for (Moment first = begin; first < end; first += stride) {
        const auto from = levels_.begin() + first;
        const auto to = levels_.begin() + std::min(first + stride, end);
        for (const auto found : {std::min_element(from, to, byRequested), std::max_element(from, to, byRequested),
                                 std::max_element(from, to, byReserved)})
            moments.push_back(found - levels_.begin());
    }
    if (begin < end)
        moments.insert(moments.end(), {begin, end - 1});
    std::sort(moments.begin(), moments.end());
    moments.erase(std::unique(moments.begin(), moments.end()), moments.end());
    return moments;
}

std::vector<RecordedAllocation> DeviceHistory::liveAt(Moment moment) const {
    std::vector<RecordedAllocation> live;
    std::copy_if(allocations_.begin(), allocations_.end(), std::back_inserter(live),
                 [moment](const RecordedAllocation& each) { return each.born <= moment && moment < each.died; });
    std::stable_sort(live.begin(), live.end(), [](const RecordedAllocation& a, const RecordedAllocation& b) {
        return a.block.requested > b.block.requested;
    });
    return live;
}

std::vector<RecordedSegment> DeviceHistory::segmentsAt(Moment moment) const {
    SegmentsByAddress held;
    for (const RecordedSegment& segment : device_.segments)
        lay(held, segment);
    for (Moment undone = length() - 1; undone > moment; --undone) {
        const TraceEvent& event = eventAt(undone);
        // The large pool's segments are at least 10 MiB, and its pages are 20 MiB each.
        const bool isSmall = device_.expandable ? event.size.count() % CachingAllocator::sharedSegment.count() != 0
                                                : event.size == CachingAllocator::smallSegment;
        if (event.action == Action::Reserve)
            cutOut(held, event.address, endOf(event));
        else if (event.action == Action::Release)
            lay(held, {event.address, event.size, event.stream, isSmall});
    }
    std::vector<RecordedSegment> segments = listSegments(held, device_.expandable);

    std::vector<RecordedAllocation> live = liveAt(moment);
    std::sort(live.begin(), live.end(), [](const RecordedAllocation& a, const RecordedAllocation& b) {
        return a.block.address < b.block.address;
    });
    auto segment = segments.begin();
    for (const RecordedAllocation& allocation : live) {
        const RecordedBlock& block = allocation.block;
        while (segment != segments.end() && endOf(*segment) <= block.address)
            ++segment;
        if (segment == segments.end())
            break;
        // Only an incomplete trace gives blocks that overlap or lie outside every segment.
        const std::int64_t firstFree = segment->blocks.empty() ? segment->address : endOf(segment->blocks.back());
        if (block.address >= firstFree && endOf(block) <= endOf(*segment) && !block.size.isZero())
            segment->blocks.push_back(block);
    }
    for (RecordedSegment& each : segments)
        if (!each.isSmall && !device_.expandable)
            restoreUnsplitRemainders(each);
    return segments;
}

Gaps gapsIn(const RecordedSegment& segment) {
    Gaps gaps;
    const auto add = [&](std::int64_t begin, std::int64_t end) {
        gaps = {gaps.total + Bytes(end - begin), std::max(gaps.largest, Bytes(end - begin)),
                gaps.count + (end > begin ? 1 : 0)};
    };
    std::int64_t firstFree = segment.address;
    for (const RecordedBlock& block : segment.blocks) {
        add(firstFree, block.address);
        firstFree = endOf(block);
    }
    add(firstFree, endOf(segment));
    return gaps;
}

} // namespace headroom::own_run
