#pragma once

#include "core/base/platform/sockets.h"
#include "core/base/platform/this_process.h"
#include "core/probe/coordinator.h"

namespace headroom::runtime {

/// A process's place in a job that torchrun, mpirun or srun started.
struct Launch {
    int rank = 0;
    int ranks = 1;
    int localIndex = 0;
    int localCount = 1;
    Endpoint meeting; ///< reachable from other machines only if the job has some
    std::string job;  ///< the same for every rank, so that strangers can be told apart
};

/// None if no launcher started this process. Throws InputError if its variables do not say enough.
std::optional<Launch> launchFrom(const Environment& environment);

/// For rank 0: starts its own rank and waits for the others. Throws ProbeError naming one that does not come.
std::vector<RankLink> gatherRanks(const Launch& launch, const std::function<bool()>& isCancelled);

/// For the others.
Channel joinRankZero(const Launch& launch);

} // namespace headroom::runtime
