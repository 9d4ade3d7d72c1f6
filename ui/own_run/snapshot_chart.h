#pragma once

#include "core/evidence/snapshots/snapshot.h"
#include "core/prediction/prediction.h"
#include "ui/charts/line_chart.h"

namespace headroom::ui {

/// What the chart shows of a snapshot, and the moment behind each point of its first series.
struct SnapshotPlot {
    LineChart::Content content;
    std::vector<Moment> moments;
};

/// Plots one step, or the whole trace if `step` is null. `predicted` may be null too.
SnapshotPlot plotSnapshot(const own_run::SnapshotDevice& device, const own_run::RecordedStep* step,
                          const DevicePrediction* predicted);

} // namespace headroom::ui
