#include "ui/own_run/snapshot_chart.h"

#include "core/evidence/snapshots/line_up.h"
#include "ui/widgets/text.h"

#include <algorithm>

namespace headroom::ui {
namespace {

constexpr int snapshotPoints = 900;
/// With more phases than this there is no room for their names, and steps are marked instead.
constexpr std::size_t mostNamedPhases = 10;

class SnapshotPlotter {
public:
    SnapshotPlotter(const own_run::SnapshotDevice& device, const own_run::RecordedStep* step)
        : device_(device), steps_(step != nullptr ? std::span(step, 1) : std::span(device.steps)) {
        for (const own_run::RecordedStep& each : steps_)
            spans_.insert(spans_.end(), each.spans.begin(), each.spans.end());
        namesPhases_ = !spans_.empty() && spans_.size() <= mostNamedPhases;
        if (!namesPhases_)
            spans_ = {{.begin = step != nullptr ? step->begin() : 0,
                       .end = step != nullptr ? step->end() : device.history.length()}};
        scale_ = PhaseScale(spans_);
    }

    SnapshotPlot plot(const DevicePrediction* predicted) {
        addRecorded();
        if (predicted != nullptr)
            addPlanned(*predicted->timeline);
        addFailure();
        labelAxis();
        return std::move(plot_);
    }

private:
    [[nodiscard]] QPointF pointAt(Moment moment, Bytes bytes) const {
        return {namesPhases_ ? scale_.positionOf(moment) : static_cast<double>(moment), coordinateOf(bytes)};
    }

    void addRecorded() {
        LineChart::Series requested{QObject::tr("Requested"), LineChart::Style::Area, LineChart::Tone::Accent};
        LineChart::Series reserved{QObject::tr("Reserved"), LineChart::Style::Steps, LineChart::Tone::Muted};
        for (const PhaseSpan& span : spans_) {
            for (const Moment moment :
                 device_.history.sample(span.begin, span.end, snapshotPoints / static_cast<int>(spans_.size()))) {
                const own_run::RecordedLevel level = device_.history.levelAt(moment);
                plot_.moments.push_back(moment);
                requested.points.push_back(pointAt(moment, level.requested));
                requested.tips << QObject::tr("%1 requested, %2 reserved. Click to see what is live.")
                                      .arg(bytesText(level.requested), bytesText(level.reserved));
                reserved.points.push_back(pointAt(moment, level.reserved));
            }
        }
        // The last moment lasts to the right edge.
        for (LineChart::Series* series : {&requested, &reserved})
            series->points.emplace_back(pointAt(spans_.back().end, {}).x(), series->points.back().y());
        plot_.content.series = {requested, reserved};
    }

    void addPlanned(const Timeline& timeline) {
        constexpr std::size_t mostStepsDrawn = 100;
        LineChart::Series allocated{QObject::tr("Plan: allocated"), LineChart::Style::Steps, LineChart::Tone::Caution};
        LineChart::Series reserved{QObject::tr("Plan: reserved"), LineChart::Style::Dashes, LineChart::Tone::Caution};
        const auto drawn = steps_.first(std::min(steps_.size(), mostStepsDrawn));
        for (const own_run::RecordedStep& step : drawn) {
            const auto limit = std::max<std::size_t>(snapshotPoints / (3 * drawn.size() * step.spans.size()), 4);
            for (const own_run::LinedUpPoint& point : own_run::lineUp(step, timeline, static_cast<int>(limit))) {
                allocated.points.push_back(pointAt(point.moment, point.allocated));
                reserved.points.push_back(pointAt(point.moment, point.reserved));
            }
        }
        plot_.content.series.insert(plot_.content.series.end(), {allocated, reserved});
    }

    void addFailure() {
        const std::optional<Moment> moment = device_.history.failure();
        if (moment && *moment >= spans_.front().begin && *moment < spans_.back().end)
            plot_.content.series.push_back({QObject::tr("Out of memory"),
                                            LineChart::Style::Crosses,
                                            LineChart::Tone::Bad,
                                            {pointAt(*moment, device_.history.levelAt(*moment).requested +
                                                                  device_.history.eventAt(*moment).size)}});
    }

    void labelAxis() {
        constexpr std::int64_t mostTicks = 10;
        if (namesPhases_)
            plot_.content.bands = scale_.bands();
        else
            plot_.content.xTitle = QObject::tr("Allocator events");
        for (std::int64_t index = 0; steps_.size() > 1 && steps_.back().number > 1 && index < std::ssize(steps_);
             index += ceilDiv(std::ssize(steps_), mostTicks))
            if (const own_run::RecordedStep& step = steps_[index]; step.number > 0)
                plot_.content.ticks.emplace_back((pointAt(step.begin(), {}).x() + pointAt(step.end(), {}).x()) / 2,
                                                 toQt(step.label()));
    }

    const own_run::SnapshotDevice& device_;
    std::span<const own_run::RecordedStep> steps_;
    std::vector<PhaseSpan> spans_;
    bool namesPhases_ = false;
    PhaseScale scale_;
    SnapshotPlot plot_;
};

} // namespace

SnapshotPlot plotSnapshot(const own_run::SnapshotDevice& device, const own_run::RecordedStep* step,
                          const DevicePrediction* predicted) {
    return SnapshotPlotter(device, step).plot(predicted);
}

} // namespace headroom::ui
