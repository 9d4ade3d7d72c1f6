#include "ui/what_if/sweep_curve.h"

#include "ui/what_if/fit_map.h"
#include "ui/widgets/text.h"

#include <algorithm>

namespace headroom::ui {
namespace {

/// Whether to plot the values on a number line. Other values, such as doublings or choices, get one label each.
bool hasEvenSteps(const SweepAxis& axis) {
    if (!axis.isNumeric() || axis.setting.type == SettingType::Size || axis.values.size() < 10)
        return false;
    const auto at = [&](std::size_t index) { return axis.values[index].get<double>(); };
    const std::size_t last = axis.values.size() - 1;
    return std::abs(at(last) - at(last - 1)) <= 4 * std::abs(at(1) - at(0));
}

} // namespace

SweepCurve curveOf(const Sweep& sweep, bool onHost) {
    using Style = LineChart::Style;
    using Tone = LineChart::Tone;
    enum Part : std::uint8_t { Capacity, InUse, Peak, Fits, Tight, DoesNotFit, Refused, Unchecked };
    const SweepAxis& axis = sweep.axes.front();
    const bool isNumeric = hasEvenSteps(axis);
    SweepCurve curve{{.series = {{LineChart::tr("Capacity"), Style::Dashes, Tone::Bad},
                                 {LineChart::tr("In use, without the cache"), Style::Line, Tone::Muted},
                                 {LineChart::tr("Peak"), Style::Line, Tone::Accent},
                                 {LineChart::tr("Fits"), Style::Dots, Tone::Good},
                                 {LineChart::tr("Tight"), Style::Dots, Tone::Caution},
                                 {LineChart::tr("Does not fit"), Style::Crosses, Tone::Bad},
                                 {LineChart::tr("Refused"), Style::Crosses, Tone::Muted},
                                 {LineChart::tr("Fits, not all checked"), Style::Dots, Tone::Accent}},
                      .xTitle = toQt(axis.setting.label)}};
    std::vector<LineChart::Series>& series = curve.content.series;
    curve.points.resize(series.size());
    const std::size_t labelEvery = ceilDiv(std::ssize(axis.values), axis.isNumeric() ? 12 : 9);
    for (std::size_t index = 0; index < sweep.points.size(); ++index) {
        const double x = isNumeric ? axis.values[index].get<double>() : static_cast<double>(index);
        if (!isNumeric && index % labelEvery == 0)
            curve.content.ticks.emplace_back(x, toQt(axis.labelOf(index)));
        const auto mark = [&](int part, Bytes height) {
            series[part].points.emplace_back(x, coordinateOf(height));
            series[part].tips << tipOf(sweep, index);
            curve.points[part].push_back(index);
        };
        const auto& [outcome, refusal] = sweep.points[index];
        if (!refusal.empty())
            mark(Refused, {});
        if (!outcome)
            continue;
        const Bytes peak = onHost ? outcome->hostPeak : outcome->peak.total;
        if (const std::optional<Bytes> capacity = onHost ? outcome->hostCapacity : outcome->capacity)
            series[Capacity].points.emplace_back(x, coordinateOf(*capacity));
        if (!onHost)
            series[InUse].points.emplace_back(x, coordinateOf(outcome->inUse));
        series[Peak].points.emplace_back(x, coordinateOf(peak));
        const bool isUnchecked = outcome->verdict == Verdict::Fits && !outcome->unchecked.empty();
        mark(isUnchecked ? Unchecked : Fits + static_cast<int>(outcome->verdict), peak);
    }
    return curve;
}

} // namespace headroom::ui
