#pragma once

#include "core/recording/device_history.h"

namespace headroom::own_run {

/// One optimizer step of a recording, or the set-up before the first.
struct RecordedStep {
    int number = 0;       ///< from 1; zero for the set-up
    bool isFirst = false; ///< of the whole run, so that the optimizer's state does not exist yet
    std::vector<PhaseSpan> spans;

    [[nodiscard]] Moment begin() const { return spans.front().begin; }
    [[nodiscard]] Moment end() const { return spans.back().end; }
    /// "Set-up" or "Step 2".
    [[nodiscard]] std::string label() const;
};

/// Tells steps and phases from the allocations' stacks and the optimizer's marks. They cover every moment,
/// unless the trace shows no forward or backward pass: then there are none.
std::vector<RecordedStep> findSteps(const DeviceHistory& history, const Recording& recording);

} // namespace headroom::own_run
