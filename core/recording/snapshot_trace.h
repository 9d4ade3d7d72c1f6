#pragma once

#include "core/recording/device_history.h"
#include "core/recording/steps.h"
#include "core/trace/trace.h"

namespace headroom::own_run {

/// One GPU of a snapshot, with all that was worked out from its events.
struct RecordedGpu {
    DeviceHistory history;
    std::vector<RecordedStep> steps;
    AllocatorOptions allocator;

    [[nodiscard]] int index() const { return history.recorded().index; }
};

/// Whether a ledger has the requests that raised an out-of-memory error.
enum class RefusedRequests : std::uint8_t { Included, LeftOut };

/// Each allocation is named after the frame that made it. Its category is inferred from when it is made and freed.
Ledger ledgerOf(const RecordedGpu& gpu, const CallStacks& stacks, RefusedRequests refused,
                const ProgressHook& progress = {});

/// Its hardware is a guess, since a snapshot names no card; see onHardware(). `gpus` are in order, and not empty.
Trace traceOf(const std::vector<const RecordedGpu*>& gpus, const CallStacks& stacks);

} // namespace headroom::own_run
