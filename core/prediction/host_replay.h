#pragma once

#include "core/prediction/usage.h"

#include <optional>

namespace headroom {

/// The highest that one process goes in one phase. The cache of pinned blocks counts: it is never given back.
struct HostPhase {
    Bytes ram;
    Bytes pinned;
    Bytes nvme;
    Moment peakMoment = -1; ///< when `ram` was first reached
    Breakdown atPeak;       ///< adds up to `ram`
};

struct HostReplay {
    std::vector<PhaseSpan> spans;
    ByPhase<bool> enters;
    /// While others are in a phase that this process does not enter, it holds what it held before.
    ByPhase<HostPhase> phases;
};

/// `levels`, if given, receives the counters after each event.
HostReplay replayHost(const Ledger& ledger, std::vector<Level>* levels = nullptr);

/// Live requests by category, with pinned rounding as padding and cached pinned blocks as cache.
Breakdown hostBreakdown(const Usage& usage, Level level);

} // namespace headroom
