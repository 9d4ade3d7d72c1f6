#pragma once

#include "core/prediction/timeline.h"
#include "core/trace/caching_allocator.h"
#include "core/trace/ledger.h"

namespace headroom {

/// What the live requests of one device or host add up to, before any allocator has its say.
struct Usage {
    Breakdown bytes;
    Bytes tensor;

    void add(const Allocation& allocation) { change(allocation, 1); }
    void remove(const Allocation& allocation) { change(allocation, -1); }

private:
    void change(const Allocation& allocation, int sign) {
        bytes[allocation.category] += (allocation.bytes - allocation.padding) * sign;
        bytes[Category::Padding] += allocation.padding * sign;
        if (allocation.category == Category::Workspace)
            return;
        const bool onGpu = allocation.place.memory == Memory::Gpu;
        tensor += (onGpu ? CachingAllocator::rounded(allocation.bytes) : allocation.bytes) * sign;
    }
};

/// An allocator's two counters after one event.
struct Level {
    Bytes allocated;
    Bytes reserved;
};

constexpr bool isSteadyStep(Phase phase) {
    return phase == Phase::Forward || phase == Phase::Backward || phase == Phase::Optimizer;
}

/// A value for each phase.
template <class Value>
class ByPhase {
public:
    Value& operator[](Phase phase) { return values_[static_cast<std::size_t>(phase)]; }
    const Value& operator[](Phase phase) const { return values_[static_cast<std::size_t>(phase)]; }

private:
    std::array<Value, allPhases.size()> values_{};
};

/// The stretches of a ledger in one phase. Its moments are the indices of its events.
inline std::vector<PhaseSpan> spansOf(const Ledger& ledger) {
    std::vector<PhaseSpan> spans;
    Moment moment = 0;
    for (const LedgerEvent& event : ledger.events()) {
        if (spans.empty() || spans.back().phase != event.phase)
            spans.push_back({event.phase, moment, moment});
        spans.back().end = ++moment;
    }
    return spans;
}

} // namespace headroom
