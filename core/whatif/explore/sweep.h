#pragma once

#include "core/engine/trial.h"
#include "core/whatif/explore/outcome.h"
#include "core/whatif/explore/sweep_axis.h"

namespace headroom {

struct SweepPoint {
    std::optional<Outcome> outcome;
    std::string refusal; ///< why the framework would not run it; a point with neither has not been simulated yet
};

/// A plan simulated along one or two settings. Points are numbered with the first axis running fastest.
struct Sweep {
    PlanDocument document;
    std::vector<SweepAxis> axes;
    std::vector<SweepPoint> points;

    /// With no point simulated. Throws InputError, as readAxes does.
    static Sweep prepare(const PlanDocument& document, const std::vector<AxisRequest>& requests);

    [[nodiscard]] std::size_t valueIndex(std::size_t point, std::size_t axis) const;
    [[nodiscard]] PlanDocument documentAt(std::size_t point) const;
    /// "Micro-batch 4, Sequence length 2,048".
    [[nodiscard]] std::string labelAt(std::size_t point) const;
};

/// Simulates every point on all cores. `report` is called from those threads, once for each point.
void simulatePoints(const Sweep& sweep, const std::function<void(std::size_t, SweepPoint)>& report,
                    const Cancelled& cancelled);

Sweep runSweep(const PlanDocument& document, const std::vector<AxisRequest>& requests);

/// Never throws for a plan that is refused.
SweepPoint pointOf(const std::function<PlanDocument()>& makeDocument);

/// Why a valid plan cannot run at all on its cards, such as bf16 on a V100; null if it can.
const Finding* obstacleOf(const Plan& plan);

} // namespace headroom
