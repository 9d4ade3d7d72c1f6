#include "core/whatif/advice/edits.h"
#include "core/whatif/advice/savers.h"
#include "core/plan/strategy/apex_options.h"
#include "core/plan/strategy/colossalai_options.h"
#include "core/plan/strategy/deepspeed_options.h"
#include "core/plan/strategy/megatron_options.h"
#include "core/plan/strategy/pytorch_options.h"

#include <nlohmann/json.hpp>

namespace headroom::savers {
namespace {

using Edits = std::vector<Fix::Edit>;

Fix::Edit zeroSetting(const std::string& key, const Json& value) {
    return setting("strategy.config.zero_optimization." + key, value);
}

std::optional<Fix> fixIfAny(const char* action, const char* cost, Edits edits) {
    return edits.empty() ? std::nullopt : std::optional(Fix{action, cost, std::move(edits)});
}

} // namespace

std::optional<Fix> leanBuffers(const Plan& plan) {
    constexpr Elements modest{50'000'000};
    Edits edits;
    if (const auto* zero = plan.strategy->as<DeepSpeedOptions>(); zero != nullptr && zero->stage > 0) {
        const auto cap = [&](const char* key, Elements value) {
            if (value > modest)
                edits.push_back(zeroSetting(key, modest.count()));
        };
        cap("reduce_bucket_size", zero->reduceBucketSize);
        if (zero->stage == 3) {
            cap("sub_group_size", zero->subGroupSize);
            cap("stage3_prefetch_bucket_size", zero->prefetchBucketSize);
            cap("stage3_max_live_parameters", zero->maxLiveParameters);
            cap("stage3_max_reuse_distance", zero->maxReuseDistance);
        }
    }
    if (const auto* ddp = plan.strategy->as<DdpOptions>(); ddp != nullptr && !ddp->gradientAsBucketView)
        return Fix{"Keep gradients in DDP's buckets",
                   "Gradients become views, which costs nothing.",
                   {setting("strategy.gradient_as_bucket_view", true)}};
    if (const auto* fsdp = plan.strategy->as<FsdpOptions>(); fsdp != nullptr && !fsdp->syncEveryMicroBatch)
        return Fix{"Reduce after every micro-batch",
                   "Gradients travel once for each micro-batch.",
                   {setting("strategy.no_sync", false)}};
    if (const auto* apex = plan.strategy->as<ApexOptions>();
        apex != nullptr && (apex->sealsEachLayer || apex->contiguousGradients))
        edits = {setting("strategy.buckets", "packed"), setting("strategy.contiguous_grad_buffer", false)};
    if (const auto* gemini = plan.strategy->as<GeminiOptions>(); gemini != nullptr && gemini->mostPrefetched > 0)
        edits = {setting("strategy.max_prefetch", 0)};
    return fixIfAny("Use smaller communication buffers", "More and smaller messages overlap less with compute.", edits);
}

std::optional<Fix> fullSharding(const Plan& plan) {
    const StrategyOptions& strategy = *plan.strategy;
    const char* traffic = "Weights are gathered for each pass, about half as much traffic again.";
    if (const auto* zero = strategy.as<DeepSpeedOptions>(); zero != nullptr && zero->stage < 3)
        return Fix{"Use ZeRO stage 3", traffic, {zeroSetting("stage", 3)}};
    if (const auto* zero = strategy.as<LowLevelZeroOptions>(); zero != nullptr && zero->stage < 2)
        return Fix{"Use ZeRO stage 2", "Gradients travel once for each micro-batch.", {setting("strategy.stage", 2)}};
    if (const auto* megatron = strategy.as<MegatronOptions>(); megatron != nullptr && !megatron->distributedOptimizer)
        return Fix{"Use the distributed optimizer",
                   "It moves as many bytes as before.",
                   {setting("strategy.distributed_optimizer", true)}};
    Edits edits;
    if (const auto* fsdp = strategy.as<Fsdp1Options>();
        fsdp != nullptr && fsdp->sharding != ShardingStrategy::FullShard)
        edits = {setting("strategy.sharding_strategy", "FULL_SHARD"), setting("strategy.shard_size", nullptr)};
    if (const auto* fsdp = strategy.as<Fsdp2Options>();
        fsdp != nullptr && (!fsdp->reshardAfterForward || fsdp->reshardTo ||
                            fsdp->shardSize < strategy.parallelism.replicas(plan.cluster.worldSize())))
        edits = {setting("strategy.reshard_after_forward", true), setting("strategy.shard_size", nullptr)};
    if (const auto* gemini = strategy.as<GeminiOptions>();
        gemini != nullptr && !gemini->autoPlacement && gemini->shardedFraction < 1)
        edits = {setting("strategy.shard_param_frac", 1)};
    return fixIfAny("Shard the weights fully", traffic, edits);
}

std::optional<Fix> optimizerOffload(const Plan& plan) {
    const StrategyOptions& strategy = *plan.strategy;
    Edits edits;
    if (const auto* zero = strategy.as<DeepSpeedOptions>();
        zero != nullptr && zero->stage > 0 && zero->optimizerOffload.device == OffloadDevice::None)
        edits = {zeroSetting("offload_optimizer.device", "cpu")};
    if (const auto* zero = strategy.as<LowLevelZeroOptions>(); zero != nullptr && !zero->cpuOffload)
        edits = {setting("strategy.cpu_offload", true)};
    if (const auto* fsdp = strategy.as<FsdpOptions>(); fsdp != nullptr && !fsdp->cpuOffload)
        edits = {setting("strategy.cpu_offload", true)};
    if (const auto* gemini = strategy.as<GeminiOptions>();
        gemini != nullptr && !gemini->autoPlacement && gemini->offloadedOptimizerFraction < 1)
        edits = {setting("strategy.offload_optim_frac", 1)};
    return fixIfAny("Offload the optimizer to the CPU",
                    "The host holds and updates the optimizer's state, which can make a step several times slower.",
                    edits);
}

std::optional<Fix> weightOffload(const Plan& plan) {
    Edits edits;
    if (const auto* zero = plan.strategy->as<DeepSpeedOptions>();
        zero != nullptr && zero->stage == 3 && zero->parameterOffload.device == OffloadDevice::None)
        edits = {zeroSetting("offload_param.device", "cpu")};
    if (const auto* gemini = plan.strategy->as<GeminiOptions>();
        gemini != nullptr && !gemini->autoPlacement && gemini->offloadedParameterFraction < 1)
        edits = {setting("strategy.shard_param_frac", 1), setting("strategy.offload_optim_frac", 1),
                 setting("strategy.offload_param_frac", 1)};
    return fixIfAny("Offload the weights to the CPU", "Weights cross PCIe for every pass.", edits);
}

std::optional<Fix> leanLoading(const Plan& plan) {
    const char* onlyAtStart = "Only start-up changes.";
    if (const auto* zero = plan.strategy->as<DeepSpeedOptions>();
        zero != nullptr && zero->stage == 3 && !zero->zeroInit)
        return Fix{"Build the model under zero.Init", onlyAtStart, {setting("strategy.zero_init", true)}};
    if (const auto* gemini = plan.strategy->as<GeminiOptions>(); gemini != nullptr && !gemini->lazyInit)
        return Fix{"Build the model lazily", onlyAtStart, {setting("strategy.lazy_init", true)}};
    if (const auto* fsdp = plan.strategy->as<FsdpOptions>(); fsdp != nullptr && fsdp->init == FsdpInit::Host)
        return Fix{"Load the weights in one process a node", onlyAtStart, {setting("strategy.init", "rank0")}};
    if (sizeOf(plan.training.loadType) > sizeOf(plan.training.weights))
        return Fix{"Build the model in " + std::string(nameOf(plan.training.weights)),
                   onlyAtStart,
                   {setting("training.load_dtype", nullptr)}};
    return {};
}

std::optional<Fix> unpinnedMemory(const Plan& plan) {
    Edits edits;
    if (const auto* zero = plan.strategy->as<DeepSpeedOptions>()) {
        if (zero->optimizerOffload.device != OffloadDevice::None && zero->optimizerOffload.pinMemory)
            edits.push_back(zeroSetting("offload_optimizer.pin_memory", false));
        if (zero->parameterOffload.device != OffloadDevice::None && zero->parameterOffload.pinMemory)
            edits.push_back(zeroSetting("offload_param.pin_memory", false));
    }
    const auto* fsdp = plan.strategy->as<Fsdp2Options>();
    const auto* gemini = plan.strategy->as<GeminiOptions>();
    if ((fsdp != nullptr && fsdp->cpuOffload && fsdp->pinMemory) || (gemini != nullptr && gemini->pinMemory))
        edits = {setting("strategy.pin_memory", false)};
    return fixIfAny("Turn off pin_memory",
                    "Copies to and from pageable memory are slower, and do not overlap with compute.", edits);
}

} // namespace headroom::savers
