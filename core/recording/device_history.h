#pragma once

#include "core/base/phase.h"
#include "core/recording/progress.h"
#include "core/recording/recording.h"

#include <vector>

namespace headroom::own_run {

struct RecordedLevel {
    Bytes requested;
    Bytes reserved;
};

struct RecordedAllocation {
    RecordedBlock block;
    Moment born = 0;         ///< zero if it is older than the trace
    Moment died = INT64_MAX; ///< the first moment without it
};

/// One GPU's memory at every moment of a recording. Moment 0 is the state before the trace, and moment n the state
/// after its nth event. What a trace that starts mid-run leaves out is worked back from the final segments.
class DeviceHistory {
public:
    explicit DeviceHistory(RecordedDevice device, const ProgressHook& progress = {});

    [[nodiscard]] const RecordedDevice& recorded() const { return device_; }
    [[nodiscard]] Moment length() const { return std::ssize(levels_); }
    /// Needs a moment above zero.
    [[nodiscard]] const TraceEvent& eventAt(Moment moment) const { return device_.trace[moment - 1]; }
    [[nodiscard]] RecordedLevel levelAt(Moment moment) const { return levels_[moment]; }
    [[nodiscard]] bool startsEmpty() const { return levels_.front().reserved.isZero(); }
    /// False if the trace does not lead to the final segments, as when recording was paused.
    [[nodiscard]] bool isComplete() const { return isComplete_; }

    /// The highest of each measure in [begin, end).
    [[nodiscard]] RecordedLevel peakIn(Moment begin, Moment end) const;
    [[nodiscard]] RecordedLevel peak() const { return peak_; }
    /// When the most was requested.
    [[nodiscard]] Moment peakMoment() const { return peakMoment_; }
    /// The first request that raised an out-of-memory error.
    [[nodiscard]] std::optional<Moment> failure() const { return failure_; }
    /// About `limit` moments of [begin, end), in order: each stretch's highest and lowest, so no peak is lost.
    [[nodiscard]] std::vector<Moment> sample(Moment begin, Moment end, int limit) const;

    /// Largest first.
    [[nodiscard]] std::vector<RecordedAllocation> liveAt(Moment moment) const;
    /// By address, each with its live blocks.
    [[nodiscard]] std::vector<RecordedSegment> segmentsAt(Moment moment) const;

private:
    void followAllocations(const ProgressHook& progress);
    void addUpLevels();

    RecordedDevice device_;
    std::vector<RecordedLevel> levels_;
    std::vector<RecordedAllocation> allocations_;
    RecordedLevel peak_;
    Moment peakMoment_ = 0;
    std::optional<Moment> failure_;
    bool isComplete_ = true;
};

/// The free stretches of a segment.
struct Gaps {
    Bytes total;
    Bytes largest;
    int count = 0;
};

Gaps gapsIn(const RecordedSegment& segment);

} // namespace headroom::own_run
