#include "core/whatif/explore/sharing.h"

#include "core/whatif/strategies/strategy_whatif.h"

#include <algorithm>

namespace headroom {

Sharing sharingOf(const Plan& plan) {
    const StrategyOptions& strategy = *plan.strategy;
    const Training& training = plan.training;
    Sharing sharing;
    sharing.replicas = strategy.isOneProcess() ? 1 : strategy.parallelism.replicas(plan.cluster.worldSize());
    sharing.dataRanks = std::max(sharing.replicas / strategy.parallelism.context, 1);
    sharing.computeType = plan.computeType();
    sharing.reduceType = training.weights;
    sharing.updatesInFp32 = training.weights == DType::Fp32;
    whatIfOf(plan).share(plan, sharing);
    return sharing;
}

std::int64_t globalBatchOf(const Plan& plan) {
    return checkedProduct(plan.training.microBatch * plan.training.gradientAccumulation, sharingOf(plan).dataRanks);
}

} // namespace headroom
