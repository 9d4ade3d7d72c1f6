#pragma once

#include "core/recording/dry_run/dry_run_job.h"
#include "core/trace/trace.h"

namespace headroom {

/// Records the command, and checks that Headroom's replay gives what PyTorch's allocator counted.
/// Throws InputError and DryRunCancelled.
Trace dryRun(const DryRunJob& job, const DryRunListener& listener = {});

} // namespace headroom
