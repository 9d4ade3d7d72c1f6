#pragma once

#include "core/evidence/snapshots/snapshot.h"
#include "core/prediction/prediction.h"

namespace headroom::own_run {

/// The plan's figures for the rank that runs on this GPU of the first node, or else for its first rank.
/// Null if the prediction is.
const DevicePrediction* predictionFor(const Prediction* prediction, int gpu);

/// One phase of a recorded step. The run's first step and its set-up each make a single row, as they do in a plan.
struct StepRow {
    std::string label; ///< "Step 2, backward"
    int step = 0;
    Phase phase = Phase::Setup;
    Moment peakMoment = 0;
    RecordedLevel recorded;
    std::optional<Measures> predicted;

    /// The plan's allocated peak over the recorded one, less one.
    [[nodiscard]] std::optional<double> difference() const;
};

/// `predicted` may be null.
std::vector<StepRow> compareSteps(const SnapshotDevice& device, const DevicePrediction* predicted);

/// A point of the plan's timeline, at the recorded moment that is as far through the same phase.
struct LinedUpPoint {
    Moment moment = 0;
    Bytes allocated;
    Bytes reserved;
};

/// About `limit` points for each span of the step.
std::vector<LinedUpPoint> lineUp(const RecordedStep& step, const Timeline& timeline, int limit);

} // namespace headroom::own_run
