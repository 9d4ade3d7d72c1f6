#pragma once

#include "core/probe/local_probe.h"

namespace headroom {

struct ProbeRequest {
    std::string device = "auto";
    int steps = 5;
    std::uint64_t seed = 0;
    bool shrinks = true;
};

/// The job that this machine runs for a plan: adapted to the trainer, and cut down to finish in about a minute.
/// Throws InputError for a plan that it cannot run, as when shrinking is refused and memory is short.
ProbeJob prepareProbe(const PlanDocument& document, const ProbeRequest& request, const LocalMachine& machine);

} // namespace headroom
