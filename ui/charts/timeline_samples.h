#pragma once

#include "ui/charts/phase_scale.h"

#include <QString>

namespace headroom::ui {

/// A line to draw over a timeline. Its points are placed by phase, so it lines up with a run of another length.
struct Curve {
    struct Point {
        Phase phase = Phase::Load;
        double progress = 0; ///< through the phase, from 0 to 1
        Bytes bytes;
    };
    QString name;
    std::vector<Point> points;
};

/// Another run's total, to lay over a timeline chart.
Curve totalCurveOf(const QString& name, const Timeline& timeline);

/// One column of the chart. It is as wide as the gap to the next one.
struct TimelineColumn {
    double left = 0;
    TimelinePoint point;
};

/// Reduces the run between two positions to about `count` columns or fewer. Each shows its fullest moment,
/// so no peak is lost.
std::vector<TimelineColumn> sampleColumns(const Timeline& timeline, const PhaseScale& scale, double left, double right,
                                          int count);

} // namespace headroom::ui
