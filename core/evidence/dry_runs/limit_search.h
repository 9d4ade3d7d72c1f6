#pragma once

#include "core/prediction/prediction.h"
#include "core/recording/dry_run/dry_run_job.h"
#include "core/trace/trace.h"

namespace headroom {

/// The values that a placeholder may take: the multiples of `step` from `lowest` to `highest`.
struct PlaceholderRange {
    std::int64_t lowest = 1;
    std::int64_t highest = 1 << 24;
    std::int64_t step = 1;

    /// "LOW:HIGH" or "LOW:HIGH:STEP". Throws InputError.
    static PlaceholderRange parse(const std::string& text);
};

/// Such as "{batch}", standing as a value by itself. Empty if there is none. Throws InputError if there are two kinds.
std::string placeholderIn(const std::vector<std::string>& command);

struct LimitTrial {
    Verdict verdict = Verdict::Fits;
    double fullness = 0; ///< what is in use of the fullest card or host
};

/// The largest value that fits, or nothing if the lowest does not. It aims each trial by the
/// earlier ones. Above 50 steps it stops within 2%.
std::optional<std::int64_t> largestFitting(const PlaceholderRange& range,
                                           const std::function<LimitTrial(std::int64_t)>& tryValue);

/// Dry-runs the job with values for its placeholder. Gives the trace of the largest that fits, or else of the lowest,
/// with a finding that lists the trials. Without a placeholder it is one dry run.
Trace dryRunToLimit(const DryRunJob& job, const PlaceholderRange& range, const DryRunListener& listener = {});

} // namespace headroom
