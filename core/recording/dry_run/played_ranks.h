#pragma once

#include "core/base/json.h"
#include "core/trace/trace.h"

namespace headroom {

/// What one rank's process reported when it had finished.
struct PlayedRank {
    Rank rank{};
    int world = 1;
    int steps = 0;
    std::string pytorch;
    Bytes peakReserved; ///< by PyTorch's own counter
    Trace trace;        ///< with this one process, on rank 0

    /// Throws InputError.
    static PlayedRank from(Json message, const Cluster& hardware);

    /// Whether the host needs much more to load or save than to train. That is often the work of one rank alone.
    [[nodiscard]] bool hostPeaksOutsideSteps() const;
    [[nodiscard]] Bytes hostPeak() const;
};

/// One trace in which every rank of the run is stood for by the played rank that is most like it.
/// `played` is in the order of the ranks, and not empty.
Trace traceOf(const std::vector<PlayedRank>& played, bool isPipeline);

} // namespace headroom
