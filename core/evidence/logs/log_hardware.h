#pragma once

#include "core/base/json.h"
#include "core/evidence/logs/run_log.h"
#include "core/plan/plan_document.h"

namespace headroom::own_run {

/// A plan's "cluster" for one node like the log's; an empty object if the log tells nothing of the hardware.
Json clusterIn(const RunLog& log);

/// "8 × H100 80GB and 1.84 TiB of host memory"; empty if the log tells nothing.
std::string describeHardware(const RunLog& log);

/// What other processes, or a memory fraction, left of the failed card. Nothing if the run had all of it.
std::optional<Bytes> memoryLeftToRun(const FailedRequest& failure);

/// The plan on the log's hardware, where a failed card has only memoryLeftToRun(). An error message tells of one card
/// only, so the plan keeps its number of cards.
PlanDocument withHardwareOf(const RunLog& log, const PlanDocument& document);

/// More is used than a desktop or the driver would take.
bool isInUse(const ListedGpu& gpu);

/// For a plan on the log's hardware: its cards without what nvidia-smi shows in use.
PlanDocument withListedUseTakenOff(const RunLog& log, const PlanDocument& document);

} // namespace headroom::own_run
