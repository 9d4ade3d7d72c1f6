#include "core/whatif/explore/sharing.h"

#include "core/plan/strategy/apex_options.h"
#include "core/plan/strategy/colossalai_options.h"
#include "core/plan/strategy/deepspeed_options.h"
#include "core/plan/strategy/megatron_options.h"
#include "core/plan/strategy/pytorch_options.h"

#include <algorithm>

namespace headroom {
namespace {

void shareAs(const DeepSpeedOptions& zero, Sharing& sharing) {
    sharing.optimizerShards = zero.stage >= 1 ? sharing.replicas : 1;
    sharing.weightShards = zero.stage == 3 ? sharing.replicas : 1;
    sharing.regathered = 1;
    sharing.reducesEveryMicroBatch = zero.stage >= 2;
    sharing.overlapsTraffic = zero.overlapCommunication;
    sharing.bucket = zero.reduceBucketSize;
    sharing.reduceType = zero.communicationType.value_or(sharing.reduceType);
    sharing.updatesInFp32 = true;
    sharing.offloadedOptimizer = zero.optimizerOffload.device != OffloadDevice::None ? zero.optimizerOffload.ratio : 0;
    sharing.offloadedWeights = zero.parameterOffload.device != OffloadDevice::None ? 1 : 0;
    sharing.pinsMemory = zero.optimizerOffload.pinMemory;
    sharing.optimizerOnNvme = zero.optimizerOffload.device == OffloadDevice::Nvme;
    sharing.weightsOnNvme = zero.parameterOffload.device == OffloadDevice::Nvme;
}

void shareAs(const FsdpOptions& fsdp, Sharing& sharing) {
    sharing.weightShards = fsdp.shardSize;
    if (const auto* first = fsdp.as<Fsdp1Options>()) {
        using enum ShardingStrategy;
        sharing.weightShards = first->sharding == NoShard ? 1 : fsdp.shardSize;
        sharing.regathered = first->sharding == FullShard || first->sharding == HybridShard ? 1 : 0;
    } else if (const auto* second = fsdp.as<Fsdp2Options>()) {
        sharing.regathered = second->reshardAfterForward ? 1 : 0;
        sharing.pinsMemory = second->pinMemory;
    }
    sharing.optimizerShards = sharing.weightShards;
    sharing.reducesEveryMicroBatch = fsdp.syncEveryMicroBatch;
    sharing.gathersEveryMicroBatch = fsdp.syncEveryMicroBatch || sharing.regathered > 0;
    sharing.reduceType = fsdp.reduceType.value_or(fsdp.parameterType.value_or(sharing.reduceType));
    sharing.offloadedOptimizer = sharing.offloadedWeights = fsdp.cpuOffload ? 1 : 0;
}

void shareAs(const LowLevelZeroOptions& zero, Sharing& sharing) {
    sharing.optimizerShards = sharing.replicas;
    sharing.reducesEveryMicroBatch = zero.stage == 2;
    sharing.overlapsTraffic = zero.overlapCommunication;
    sharing.bucket = zero.bucketSize;
    sharing.updatesInFp32 = sharing.updatesInFp32 || zero.masterWeights;
    sharing.offloadedOptimizer = zero.cpuOffload ? 1 : 0;
    sharing.pinsMemory = false;
}

void shareAs(const GeminiOptions& gemini, Sharing& sharing) {
    sharing.weightShards = sharing.optimizerShards = sharing.replicas;
    sharing.regathered = gemini.autoPlacement ? 1 : gemini.shardedFraction;
    sharing.reducesEveryMicroBatch = true;
    sharing.overlapsTraffic = gemini.mostPrefetched > 0;
    sharing.bucket = gemini.smallestChunk;
    sharing.updatesInFp32 = gemini.masterWeights;
    sharing.offloadedOptimizer = gemini.autoPlacement ? 1 : gemini.offloadedOptimizerFraction;
    sharing.offloadedWeights = gemini.autoPlacement ? 0 : gemini.offloadedParameterFraction;
    sharing.pinsMemory = gemini.pinMemory;
}

void shareAs(const ApexOptions& apex, Sharing& sharing) {
    sharing.optimizerShards = sharing.replicas;
    sharing.overlapsTraffic = apex.overlapsGradients;
    sharing.reduceType = apex.gradientType;
    sharing.bucket = Elements(static_cast<std::int64_t>(apex.bucketMebibytes * ratio(MiB, sizeOf(apex.gradientType))));
    sharing.updatesInFp32 =
        sharing.updatesInFp32 || apex.storesRemainders || (apex.storesParameters && apex.stateType == DType::Fp32);
}

void shareAs(const MegatronOptions& megatron, Sharing& sharing) {
    sharing.optimizerShards = megatron.distributedOptimizer ? sharing.replicas : 1;
    sharing.reduceType = megatron.gradientType;
    sharing.updatesInFp32 = true;
}

template <class... Kinds>
void shareAsOneOf(const StrategyOptions& strategy, Sharing& sharing) {
    ((strategy.as<Kinds>() != nullptr ? shareAs(*strategy.as<Kinds>(), sharing) : void()), ...);
}

} // namespace

Sharing sharingOf(const Plan& plan) {
    const StrategyOptions& strategy = *plan.strategy;
    const Training& training = plan.training;
    const bool isOneProcess = strategy.spansGpus() || strategy.as<SingleOptions>() != nullptr;
    Sharing sharing;
    sharing.replicas = isOneProcess ? 1 : strategy.parallelism.replicas(plan.cluster.worldSize());
    sharing.dataRanks = std::max(sharing.replicas / strategy.parallelism.context, 1);
    sharing.computeType = plan.computeType();
    sharing.reduceType = training.weights;
    sharing.updatesInFp32 = training.weights == DType::Fp32;
    shareAsOneOf<DeepSpeedOptions, FsdpOptions, LowLevelZeroOptions, GeminiOptions, ApexOptions, MegatronOptions>(
        strategy, sharing);
    return sharing;
}

std::int64_t globalBatchOf(const Plan& plan) {
    return checkedProduct(plan.training.microBatch * plan.training.gradientAccumulation, sharingOf(plan).dataRanks);
}

} // namespace headroom
