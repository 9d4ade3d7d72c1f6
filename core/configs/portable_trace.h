#pragma once

#include "core/engine/answer.h"

namespace headroom {

/// The run's trace as it is saved: with its plan in portable form, and no credential anywhere. A plan is simulated.
/// Throws InputError.
Trace portableTrace(const GivenRun& run);

/// The run on the cards that --gpus names. A card with no count keeps the run's count and nodes.
GivenRun onGpus(GivenRun run, const std::string& gpus);

/// The cards that --gpus names, where there is no run to take a count from. Throws InputError.
Cluster clusterNamed(const std::string& gpus);

} // namespace headroom
