#pragma once

#include "core/recording/dry_run/dry_run_job.h"
#include "core/trace/trace.h"

namespace headroom {

struct DryRunRecording {
    Trace trace;
    Bytes peakReserved; ///< by PyTorch's own counter, on the fullest GPU; a null GPU never makes it give back its cache
};

/// Runs the command on null GPUs until it has shown its steady step, and leaves no process or file behind.
/// Throws InputError if it cannot be isolated, dies or uses no GPU, and DryRunCancelled.
DryRunRecording recordDryRun(const DryRunJob& job, const DryRunListener& listener = {});

} // namespace headroom
