#include "core/whatif/explore/sweep_report.h"

#include "core/base/format.h"
#include "core/prediction/text/headline.h"
#include "core/prediction/text/text_table.h"

#include <fmt/format.h>

#include <algorithm>

namespace headroom {
namespace {

std::string curveTable(const Sweep& sweep) {
    TextTable table({sweep.axes[0].setting.key, "Verdict", "Peak phase", "GPU peak", "In use", "Capacity", "Host peak"},
                    3);
    for (std::size_t index = 0; index < sweep.points.size(); ++index) {
        const std::string value = sweep.axes[0].labelOf(index);
        if (const std::optional<Outcome>& outcome = sweep.points[index].outcome)
            table.add({value, verdictText(outcome->verdict, outcome->unchecked),
                       std::string(labelOf(outcome->peakPhase)), formatBytes(outcome->peak.total),
                       formatBytes(outcome->inUse), formatBytes(outcome->capacity), formatBytes(outcome->hostPeak)});
        else
            table.add({value, "Refused", "", "", "", "", ""});
    }
    return table.text();
}

const char* markOf(const Outcome& outcome) {
    constexpr const char* marks[] = {" +", " ~", " x"};
    return outcome.verdict == Verdict::Fits && !outcome.unchecked.empty() ? " ?"
                                                                          : marks[static_cast<int>(outcome.verdict)];
}

std::string mapTable(const Sweep& sweep) {
    const std::size_t columns = sweep.axes[0].values.size();
    std::vector<std::string> heading{""};
    for (std::size_t column = 0; column < columns; ++column)
        heading.push_back(sweep.axes[0].labelOf(column) + "  ");
    TextTable table(heading);
    for (std::size_t row = 0; row < sweep.axes[1].values.size(); ++row) {
        std::vector<std::string> cells{sweep.axes[1].labelOf(row)};
        for (std::size_t column = 0; column < columns; ++column) {
            const std::optional<Outcome>& outcome = sweep.points[row * columns + column].outcome;
            cells.push_back(outcome ? formatBytes(outcome->peak.total) + markOf(*outcome) : "refused  ");
        }
        table.add(cells);
    }
    return fmt::format("The fullest GPU's peak, with {} across and {} down.\n+ fits, ? fits the GPUs but the host or "
                       "NVMe was not checked, ~ tight, x does not fit\n\n{}",
                       sweep.axes[0].setting.key, sweep.axes[1].setting.key, table.text());
}

std::string refusalsText(const Sweep& sweep) {
    std::vector<std::string> said;
    std::string text;
    for (std::size_t index = 0; index < sweep.points.size(); ++index) {
        const std::string& refusal = sweep.points[index].refusal;
        if (refusal.empty() || std::find(said.begin(), said.end(), refusal) != said.end())
            continue;
        said.push_back(refusal);
        text += wrapText("Refused at " + sweep.labelAt(index) + ": " + refusal, 0);
    }
    return text.empty() ? text : "\n" + text;
}

} // namespace

std::string sweepText(const Sweep& sweep) {
    return (sweep.axes.size() == 1 ? curveTable(sweep) : mapTable(sweep)) + refusalsText(sweep);
}

std::string limitsText(const std::vector<PlanLimit>& limits) {
    TextTable table({"With all else as it is", "Value", ""}, 3);
    for (const PlanLimit& limit : limits)
        table.add({limit.label, valueText(limit) + (limit.isEndOfRange ? " (the most allowed)" : ""),
                   limit.reached ? outcomeText(limit.reached->outcome) : ""});
    return table.text();
}

Json sweepJson(const Sweep& sweep) {
    Json axes = Json::array();
    for (const SweepAxis& axis : sweep.axes)
        axes.push_back({{"key", axis.setting.key}, {"values", axis.values}});
    Json points = Json::array();
    for (std::size_t index = 0; index < sweep.points.size(); ++index) {
        Json point{{"values", Json::object()}};
        for (std::size_t axis = 0; axis < sweep.axes.size(); ++axis)
            point["values"][sweep.axes[axis].setting.key] = sweep.axes[axis].values[sweep.valueIndex(index, axis)];
        const auto& [outcome, refusal] = sweep.points[index];
        point.update(outcome ? outcomeJson(*outcome) : Json{{"verdict", "refused"}, {"reason", refusal}});
        points.push_back(std::move(point));
    }
    return {{"axes", axes}, {"points", points}};
}

Json limitsJson(const std::vector<PlanLimit>& limits) {
    Json all = Json::object();
    for (const PlanLimit& limit : limits) {
        Json& entry = all[limit.name];
        if (!limit.reached)
            continue;
        entry = {{"value", limit.reached->value}, {"is_end_of_range", limit.isEndOfRange}};
        entry.update(outcomeJson(limit.reached->outcome));
    }
    return all;
}

} // namespace headroom
