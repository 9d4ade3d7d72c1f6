#include "core/evidence/snapshots/line_up.h"

#include "core/base/spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace headroom::own_run {
namespace {

/// The phase of a plan that stands for a phase of a recorded step.
Phase plannedPhase(const RecordedStep& step, Phase phase) {
    return step.isFirst ? Phase::FirstStep : phase;
}

bool standsFor(Phase planned, Phase wanted) {
    return planned == wanted || (planned == Phase::Load && wanted == Phase::Setup);
}

Measures predictedPeak(const DevicePrediction& predicted, Phase phase) {
    Measures peak;
    for (const PhaseFigures& figures : predicted.phases)
        if (standsFor(figures.phase, phase))
            peak = {std::max(peak.tensor, figures.peak.tensor), std::max(peak.allocated, figures.peak.allocated),
                    std::max(peak.reserved, figures.peak.reserved), std::max(peak.total, figures.peak.total)};
    return peak;
}

std::vector<PhaseSpan> spansIn(std::vector<PhaseSpan> spans, Phase phase) {
    std::erase_if(spans,
                  [phase](const PhaseSpan& span) { return !standsFor(span.phase, phase) || span.begin == span.end; });
    return spans;
}

/// A plan's first step is one span. Its passes are about as long as the steady step's, and the rest is the optimizer.
std::vector<PhaseSpan> phasesOfFirstStep(const std::vector<PhaseSpan>& spans) {
    const std::vector<PhaseSpan> whole = spansIn(spans, Phase::FirstStep);
    if (whole.empty())
        return {};
    std::vector<PhaseSpan> phases;
    Moment begin = whole.front().begin;
    for (const PhaseSpan& span : spans) {
        if (span.phase != Phase::Forward && span.phase != Phase::Backward)
            continue;
        const Moment end = std::min(begin + span.end - span.begin - 1, whole.back().end - 1);
        phases.push_back({span.phase, std::exchange(begin, end), end});
    }
    phases.push_back({Phase::Optimizer, begin, whole.back().end});
    return phases;
}

void stretch(const Timeline& timeline, PhaseSpan planned, PhaseSpan recorded, int limit,
             std::vector<LinedUpPoint>& points) {
    const double scale =
        static_cast<double>(recorded.end - recorded.begin) / static_cast<double>(planned.end - planned.begin);
    for (const TimelinePoint& point : timeline.sample(planned.begin, planned.end, limit))
        points.push_back(
            {recorded.begin + static_cast<Moment>(static_cast<double>(point.moment - planned.begin) * scale),
             point.allocated, point.reserved});
}

} // namespace

const DevicePrediction* predictionFor(const Prediction* prediction, int gpu) {
    if (prediction == nullptr)
        return nullptr;
    for (const DevicePrediction& device : prediction->devices)
        if (std::binary_search(device.ranks.begin(), device.ranks.end(), static_cast<Rank>(gpu)))
            return &device;
    return &prediction->devices.front();
}

std::optional<double> StepRow::difference() const {
    if (!predicted || recorded.requested.isZero())
        return {};
    return ratio(predicted->allocated, recorded.requested) - 1;
}

std::vector<StepRow> compareSteps(const SnapshotDevice& device, const DevicePrediction* predicted) {
    std::vector<StepRow> rows;
    for (const RecordedStep& step : device.steps) {
        const auto firstRow = std::ssize(rows);
        for (const PhaseSpan& span : step.spans) {
            const Phase phase = plannedPhase(step, span.phase);
            auto row = std::find_if(rows.begin() + firstRow, rows.end(),
                                    [phase](const StepRow& each) { return each.phase == phase; });
            if (row == rows.end()) {
                const std::string detail = step.isFirst ? "the run's first" : lowerCase(labelOf(phase));
                row = rows.insert(row,
                                  {step.number == 0 ? step.label() : step.label() + ", " + detail, step.number, phase});
                if (predicted != nullptr)
                    row->predicted = predictedPeak(*predicted, phase);
            }
            // A phase begins with what the one before it left.
            for (Moment moment = std::max<Moment>(span.begin - 1, 0); moment < span.end; ++moment) {
                const RecordedLevel level = device.history.levelAt(moment);
                if (level.requested > row->recorded.requested)
                    row->peakMoment = moment;
                row->recorded = {std::max(row->recorded.requested, level.requested),
                                 std::max(row->recorded.reserved, level.reserved)};
            }
        }
    }
    return rows;
}

std::vector<LinedUpPoint> lineUp(const RecordedStep& step, const Timeline& timeline, int limit) {
    const std::vector<PhaseSpan> all = step.isFirst ? phasesOfFirstStep(timeline.spans()) : timeline.spans();
    std::vector<LinedUpPoint> points;
    if (const std::vector<PhaseSpan> planned = spansIn(all, Phase::Setup); step.number == 0 && !planned.empty())
        stretch(timeline, {Phase::Setup, planned.front().begin, planned.back().end}, step.spans.front(), limit, points);
    for (const Phase phase : {Phase::Forward, Phase::Backward, Phase::Optimizer}) {
        const std::vector<PhaseSpan> planned = spansIn(all, phase);
        const std::vector<PhaseSpan> recorded = spansIn(step.spans, phase);
        // A plan simulates the first micro-batch, the last, and one for all those between.
        for (std::ptrdiff_t index = 0; index < std::ssize(recorded) && !planned.empty(); ++index) {
            const std::ptrdiff_t last = std::ssize(planned) - 1;
            const bool isLast = index > 0 && index + 1 == std::ssize(recorded);
            stretch(timeline, planned[isLast ? last : std::min(index, std::max<std::ptrdiff_t>(last - 1, 0))],
                    recorded[index], limit, points);
        }
    }
    std::stable_sort(points.begin(), points.end(),
                     [](const LinedUpPoint& a, const LinedUpPoint& b) { return a.moment < b.moment; });
    return points;
}

} // namespace headroom::own_run
