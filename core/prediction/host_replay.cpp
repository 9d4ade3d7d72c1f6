#include "core/prediction/host_replay.h"

#include "core/trace/pinned_allocator.h"

#include <algorithm>

namespace headroom {
namespace {

class HostPlayer {
public:
    explicit HostPlayer(const Ledger& ledger) : ledger_(ledger) {}

    /// True if the event may have set a peak of its phase.
    bool apply(const LedgerEvent& event) {
        if (event.kind == LedgerEvent::Kind::Synchronize)
            pinned_.synchronize();
        if (event.allocation == AllocationId::None)
            return event.kind == LedgerEvent::Kind::EnterPhase;
        const Allocation& allocation = ledger_[event.allocation];
        if (allocation.place.memory == Memory::Gpu)
            return false;
        change(allocation, event);
        return !isRelease(event);
    }

    [[nodiscard]] Level level() const {
        return {pageable_ + locked_ + pinned_.allocated(), pageable_ + locked_ + pinned_.reserved()};
    }

    void notePeaks(HostPhase& figures, Moment moment) const {
        figures.pinned = std::max(figures.pinned, locked_ + pinned_.reserved());
        figures.nvme = std::max(figures.nvme, nvme_);
        if (level().reserved <= figures.ram && figures.peakMoment >= 0)
            return;
        figures.ram = level().reserved;
        figures.peakMoment = moment;
        figures.atPeak = hostBreakdown(usage_, level());
    }

private:
    void change(const Allocation& allocation, const LedgerEvent& event) {
        const Bytes difference = isRelease(event) ? -allocation.bytes : allocation.bytes;
        if (allocation.place.memory == Memory::Nvme) {
            nvme_ += difference;
            return;
        }
        if (isRelease(event))
            usage_.remove(allocation);
        else
            usage_.add(allocation);

        if (allocation.place.memory == Memory::Host)
            pageable_ += difference;
        else if (allocation.place.memory == Memory::PageLocked)
            locked_ += difference;
        else if (event.kind == LedgerEvent::Kind::Allocate)
            pinned_.allocate(allocation.bytes);
        else if (event.kind == LedgerEvent::Kind::Free)
            pinned_.free(allocation.bytes);
        else
            pinned_.freeInUse(allocation.bytes);
    }

    const Ledger& ledger_;
    PinnedAllocator pinned_;
    Bytes pageable_;
    Bytes locked_;
    Bytes nvme_;
    Usage usage_;
};

} // namespace

HostReplay replayHost(const Ledger& ledger, std::vector<Level>* levels) {
    HostReplay replay{.spans = spansOf(ledger)};
    for (const PhaseSpan& span : replay.spans)
        replay.enters[span.phase] = true;
    if (levels != nullptr)
        levels->resize(ledger.events().size());

    HostPlayer player(ledger);
    for (const PhaseSpan& span : replay.spans) {
        for (Moment moment = span.begin; moment < span.end; ++moment) {
            if (player.apply(ledger.events()[moment]))
                player.notePeaks(replay.phases[span.phase], moment);
            if (levels != nullptr)
                (*levels)[moment] = player.level();
        }
        auto skipped = static_cast<std::size_t>(span.phase) + 1;
        for (; skipped < allPhases.size() && !replay.enters[allPhases[skipped]]; ++skipped)
            player.notePeaks(replay.phases[allPhases[skipped]], span.end - 1);
    }
    return replay;
}

Breakdown hostBreakdown(const Usage& usage, Level level) {
    Breakdown bytes = usage.bytes;
    bytes[Category::Padding] += level.allocated - usage.bytes.total();
    bytes[Category::AllocatorCache] += level.reserved - level.allocated;
    return bytes;
}

} // namespace headroom
