#pragma once

#include "core/whatif/explore/comparison.h"

#include <string>

namespace headroom {

// Charts for paper, as SVG that browsers and Qt both draw.

inline constexpr double chartWidth = 700;

/// The light theme's colour, as "#1d69b0".
std::string_view paperColourOf(Category category);

struct UsageRow {
    std::string label;
    Breakdown bytes;
    std::optional<Bytes> capacity;
};

/// A bar for each row, stacked by category against its capacity, on one scale.
std::string usageChart(const std::vector<UsageRow>& rows);
/// Memory by category over the run, with its phases, its peak and the capacity.
std::string timelineChart(const Timeline& timeline, Bytes highest, std::optional<Bytes> capacity);
/// What makes one peak differ from another, part by part.
std::string changeChart(const PeakChange& change);

/// A row for each of the fullest groups of GPUs.
std::vector<UsageRow> deviceRows(const Prediction& prediction);
/// A row for each plan's fullest GPU.
std::vector<UsageRow> planRows(const PlanComparison& comparison);

} // namespace headroom
