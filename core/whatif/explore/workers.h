#pragma once

#include "core/engine/trial.h"

#include <functional>

namespace headroom {

/// Runs task(0) to task(count - 1), starting them in order, on all cores or on `mostThreads` of them if that is above
/// zero. No more are started once `cancelled` or once one has thrown; the first exception is thrown again here.
void runOnAllCores(std::size_t count, const std::function<void(std::size_t)>& task, const Cancelled& cancelled,
                   int mostThreads = 0);

/// Held while a plan is simulated. It waits until the simulations under way leave room for this one, so that many
/// cores do not multiply the program's memory. One simulation always has room.
class SimulationPermit {
public:
    explicit SimulationPermit(const Plan& plan);
    ~SimulationPermit();
    SimulationPermit(const SimulationPermit&) = delete;
    SimulationPermit& operator=(const SimulationPermit&) = delete;

private:
    Bytes share_;
};

} // namespace headroom
