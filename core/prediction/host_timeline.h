#pragma once

#include "core/prediction/host_replay.h"

#include <memory>

namespace headroom {

/// The processes on a node that one ledger stands for.
struct HostTenant {
    std::shared_ptr<const Ledger> ledger;
    std::shared_ptr<const HostReplay> replay;
    int copies = 0;
};

/// The sum of a node's processes, each stretched so that all reach their peak of a phase at the same moment.
/// Costs next to nothing until it is first read.
std::shared_ptr<const Timeline> makeHostTimeline(std::vector<HostTenant> tenants, Phase peakPhase);

} // namespace headroom
