#include "core/whatif/explore/sweep.h"

#include "core/base/error.h"
#include "core/engine/predict.h"
#include "core/whatif/explore/workers.h"

#include <algorithm>

namespace headroom {

Sweep Sweep::prepare(const PlanDocument& document, const std::vector<AxisRequest>& requests) {
    Sweep sweep{document, readAxes(document, requests)};
    sweep.points.resize(sweep.axes[0].values.size() * (sweep.axes.size() > 1 ? sweep.axes[1].values.size() : 1));
    return sweep;
}

std::size_t Sweep::valueIndex(std::size_t point, std::size_t axis) const {
    return axis == 0 ? point % axes[0].values.size() : point / axes[0].values.size();
}

PlanDocument Sweep::documentAt(std::size_t point) const {
    // A choice goes first, since it may clear the options of what it replaces.
    PlanDocument edited = document;
    const auto turnOf = [](const SweepAxis& axis) {
        return axis.setting.key == keys::strategyKind ? 0 : axis.isNumeric() ? 2 : 1;
    };
    for (int turn = 0; turn < 3; ++turn)
        for (std::size_t axis = 0; axis < axes.size(); ++axis)
            if (turnOf(axes[axis]) == turn)
                edited = withValue(edited, axes[axis], valueIndex(point, axis));
    return edited;
}

std::string Sweep::labelAt(std::size_t point) const {
    std::string label;
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
        label += (axis > 0 ? ", " : "") + axes[axis].setting.label + " " + axes[axis].labelOf(valueIndex(point, axis));
    return label;
}

const Finding* obstacleOf(const Plan& plan) {
    const auto found = std::find_if(plan.findings.begin(), plan.findings.end(),
                                    [](const Finding& finding) { return finding.severity == Severity::Problem; });
    return found != plan.findings.end() ? &*found : nullptr;
}

SweepPoint pointOf(const std::function<PlanDocument()>& makeDocument) {
    try {
        const Plan plan = makeDocument().resolve();
        if (const Finding* obstacle = obstacleOf(plan))
            return {.refusal = obstacle->message};
        const SimulationPermit permit(plan);
        return {outcomeOf(predict(plan))};
    } catch (const InputError& error) {
        return {.refusal = InputError(error.key(), error.cause()).what()};
    }
}

void simulatePoints(const Sweep& sweep, const std::function<void(std::size_t, SweepPoint)>& report,
                    const Cancelled& cancelled) {
    runOnAllCores(
        sweep.points.size(),
        [&](std::size_t point) { report(point, pointOf([&] { return sweep.documentAt(point); })); }, cancelled);
}

Sweep runSweep(const PlanDocument& document, const std::vector<AxisRequest>& requests) {
    Sweep sweep = Sweep::prepare(document, requests);
    simulatePoints(
        sweep, [&](std::size_t index, SweepPoint point) { sweep.points[index] = std::move(point); },
        [] { return false; });
    return sweep;
}

} // namespace headroom
