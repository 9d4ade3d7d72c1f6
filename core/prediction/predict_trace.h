#pragma once

#include "core/prediction/prediction.h"
#include "core/trace/trace.h"

namespace headroom {

/// Replays the trace through the allocators on its hardware, and judges every device and host. Thread-safe.
Prediction predictFrom(const Trace& trace);

std::vector<DevicePrediction> predictDevices(const Trace& trace);
/// Empty for a snapshot, which records only GPUs.
std::vector<HostPrediction> predictHosts(const Trace& trace);

/// The same run on other hardware. Throws InputError if that has a different number of GPUs than the run used.
/// A verdict on it is qualified where other cards may make the run allocate differently.
/// `fillsItsCard` says that the run chose what to keep on the GPU by the size of its card.
Trace onHardware(Trace trace, const Cluster& hardware, bool fillsItsCard = false);

} // namespace headroom
