#include "ui/charts/timeline_samples.h"

#include <algorithm>
#include <cmath>

namespace headroom::ui {
namespace {

Bytes bytesInUse(const TimelinePoint& point) {
    return point.bytes.total() - point.bytes[Category::AllocatorCache];
}

std::vector<TimelinePoint> sampleWithPeak(const Timeline& timeline, Moment begin, Moment end, int limit) {
    std::vector<TimelinePoint> points = timeline.sample(begin, end, limit);
    const Moment peak = timeline.peakMoment();
    const auto place = std::find_if(points.begin(), points.end(), [&](const auto& at) { return at.moment >= peak; });
    if (peak >= begin && peak < end && (place == points.end() || place->moment != peak))
        points.insert(place, timeline.at(peak));
    return points;
}

} // namespace

std::vector<TimelineColumn> sampleColumns(const Timeline& timeline, const PhaseScale& scale, double left, double right,
                                          int count) {
    const double columnWidth = (right - left) / std::max(count, 1);
    const Moment peak = timeline.peakMoment();
    std::vector<TimelineColumn> columns;
    for (const PhaseScale::Band& band : scale.bands()) {
        const Moment begin = std::max(band.span.begin, scale.momentAt(left));
        const Moment end = std::min(band.span.end, scale.momentAt(right) + 1);
        if (begin >= end)
            continue;
        const double from = scale.positionOf(begin);
        const double visible = std::min(right, band.right) - std::max(left, band.left);
        // Four samples a column: two for each half, so that every column gets a local maximum.
        const int limit = 4 * std::max(1, static_cast<int>(visible / columnWidth));
        // No column is narrower than `columnWidth`, or a spike could fall between two pixels and not be drawn.
        const double finalSlot = std::max(0.0, std::floor((band.right - from) / columnWidth) - 1);
        double lastSlot = -1;
        for (const TimelinePoint& point : sampleWithPeak(timeline, begin, end, limit)) {
            const double position = scale.positionOf(point.moment);
            const double slot = std::min(finalSlot, std::floor((position - from) / columnWidth));
            if (slot != lastSlot)
                columns.push_back({lastSlot < 0 ? from : from + slot * columnWidth, point});
            else if (TimelinePoint& kept = columns.back().point;
                     point.moment == peak || (kept.moment != peak && bytesInUse(point) > bytesInUse(kept)))
                kept = point;
            lastSlot = slot;
        }
    }
    return columns;
}

Curve totalCurveOf(const QString& name, const Timeline& timeline) {
    constexpr int curveColumns = 1500;
    const PhaseScale scale(timeline.spans());
    Curve curve{name, {}};
    for (const TimelineColumn& column : sampleColumns(timeline, scale, 0, 1, curveColumns))
        curve.points.push_back({column.point.phase, scale.progressOf(column.point.moment), column.point.bytes.total()});
    return curve;
}

} // namespace headroom::ui
