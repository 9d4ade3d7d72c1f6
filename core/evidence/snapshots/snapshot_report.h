#pragma once

#include "core/base/json.h"
#include "core/evidence/snapshots/snapshot.h"
#include "core/prediction/prediction.h"

#include <string>

namespace headroom::own_run {

/// "Peak 11.6 GiB requested (step 1, backward) and 11.8 GiB reserved." With a prediction, how the plan compares.
std::string snapshotHeadline(const SnapshotDevice& device, const Prediction* prediction);
/// What else a reader should know: a failure, the replay, and anything that the trace leaves out.
std::vector<std::string> snapshotNotes(const Snapshot& snapshot, const SnapshotDevice& device);

/// For the terminal and for reports. `prediction` may be null.
std::string snapshotText(const Snapshot& snapshot, const Prediction* prediction = nullptr);
Json snapshotJson(const Snapshot& snapshot, const Prediction* prediction = nullptr);

/// "+1.2%".
std::string formatDifference(double share);

} // namespace headroom::own_run
