#pragma once

#include "core/whatif/explore/sweep.h"
#include "ui/charts/line_chart.h"

namespace headroom::ui {

/// A sweep along one setting as a chart's content.
struct SweepCurve {
    LineChart::Content content;
    std::vector<std::vector<std::size_t>> points; ///< for each series that can be picked, the sweep's points in it
};

SweepCurve curveOf(const Sweep& sweep, bool onHost);

} // namespace headroom::ui
