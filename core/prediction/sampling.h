#pragma once

#include "core/prediction/usage.h"

#include <algorithm>

namespace headroom {

/// Timeline::sample for a timeline whose counters `levelAt` gives more cheaply than its at().
template <class LevelAt>
std::vector<TimelinePoint> sampleExtremes(const Timeline& timeline, Moment begin, Moment end, int limit,
                                          const LevelAt& levelAt) {
    begin = std::clamp<Moment>(begin, 0, timeline.length());
    end = std::clamp<Moment>(end, begin, timeline.length());
    const Moment count = end - begin;
    const Moment stretches = count <= limit ? count : std::max(limit / 2, 1);
    std::vector<Moment> moments;
    for (Moment stretch = 0; stretch < stretches; ++stretch) {
        const Moment first = begin + count * stretch / stretches;
        const Moment last = begin + count * (stretch + 1) / stretches;
        Moment lowest = first;
        Moment highest = first;
        Moment widest = first;
        Level low = levelAt(first);
        Level high = low;
        for (Moment moment = first + 1; moment < last; ++moment) {
            const Level level = levelAt(moment);
            lowest = level.allocated < low.allocated ? moment : lowest;
            highest = level.allocated > high.allocated ? moment : highest;
            widest = level.reserved > high.reserved ? moment : widest;
            low.allocated = std::min(low.allocated, level.allocated);
            high = {std::max(high.allocated, level.allocated), std::max(high.reserved, level.reserved)};
        }
        moments.insert(moments.end(), {lowest, highest});
        if (high.reserved > std::max(levelAt(lowest).reserved, levelAt(highest).reserved))
            moments.push_back(widest);
    }
    for (const Moment landmark : {begin, timeline.peakMoment(), end - 1})
        if (landmark >= begin && landmark < end)
            moments.push_back(landmark);
    std::sort(moments.begin(), moments.end());
    moments.erase(std::unique(moments.begin(), moments.end()), moments.end());

    std::vector<TimelinePoint> points;
    points.reserve(moments.size());
    for (const Moment moment : moments)
        points.push_back(timeline.at(moment));
    return points;
}

} // namespace headroom
