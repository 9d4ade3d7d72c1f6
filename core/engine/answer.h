#pragma once

#include "core/engine/trial.h"
#include "core/trace/trace.h"

#include <filesystem>
#include <memory>
#include <optional>

namespace headroom {

/// A run as the user gives it: a plan to simulate, or a trace to replay.
struct GivenRun {
    /// For a trace, its plan, or only "cluster" if it has none. The trace is judged on that cluster.
    PlanDocument document;
    std::shared_ptr<const Trace> trace; ///< null for a plan
    std::filesystem::path traceFile;

    [[nodiscard]] bool hasPlan() const { return !trace || !trace->plan.empty(); }
    [[nodiscard]] const std::filesystem::path& file() const { return trace ? traceFile : document.file(); }
};

/// A run with its prediction. A trace's figures are always its own, even if it carries a plan.
struct Answer : GivenRun {
    /// Throws InputError.
    static Answer to(const GivenRun& run);

    Answer(Trial trial); // NOLINT(google-explicit-constructor): a trial is the answer for a plan

    [[nodiscard]] const Cluster& hardware() const { return plan ? plan->cluster : trace->hardware; }

    std::optional<Plan> plan; ///< set if hasPlan()
    Prediction prediction;

private:
    explicit Answer(GivenRun replayed);
};

/// A plan file or a trace file. Throws InputError.
GivenRun openRun(const std::filesystem::path& file);
GivenRun runOf(Trace trace, std::filesystem::path file = {});

/// A plan file, or the plan in a trace, which belongs to no file. Throws InputError, also if the trace has no plan.
PlanDocument openPlan(const std::filesystem::path& file);

/// The run's trace, moved to the cluster of its document. Throws InputError if it cannot run there.
Trace placedTrace(const GivenRun& run);

} // namespace headroom
