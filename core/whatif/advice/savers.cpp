#include "core/whatif/advice/savers.h"

#include "core/whatif/advice/edits.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace headroom {
namespace {

std::optional<Fix> splitBatch(const Training& training, std::int64_t parts) {
    if (parts <= 1)
        return {};
    return Fix{fmt::format("Use a micro-batch of {} with {} accumulation steps", training.microBatch / parts,
                           training.gradientAccumulation * parts),
               "Smaller passes use the GPU less well; the global batch stays the same.",
               {setting("training.micro_batch", training.microBatch / parts),
                setting("training.gradient_accumulation", training.gradientAccumulation * parts)}};
}

} // namespace

namespace savers {

std::optional<Fix> expandableSegments(const Plan& plan) {
    if (plan.allocator.expandableSegments)
        return {};
    return Fix{"Turn on expandable segments",
               "Mapping pages slows the first steps a little.",
               {setting("allocator.expandable_segments", true)}};
}

std::optional<Fix> fusedOptimizer(const Plan& plan) {
    if (plan.training.optimizer != OptimizerKind::AdamW || plan.training.optimizerImpl == OptimizerImpl::Fused)
        return {};
    return Fix{"Use fused AdamW", "The fused step is usually faster.", {setting("training.optimizer_impl", "fused")}};
}

std::optional<Fix> fusedAttention(const Plan& plan) {
    if (plan.training.attention != AttentionKind::Eager || !plan.model->hasSdpa)
        return {};
    return Fix{"Use SDPA attention", "SDPA is usually faster.", {setting("training.attention", "sdpa")}};
}

std::optional<Fix> fusedLoss(const Plan& plan) {
    if (plan.training.loss == LossKind::Fused)
        return {};
    return Fix{"Use the fused loss",
               "The fused loss needs its kernel, and gives the same result at about the same speed.",
               {setting("training.loss", "fused")}};
}

std::optional<Fix> chunkedLoss(const Plan& plan) {
    if (plan.training.loss != LossKind::Plain)
        return {};
    return Fix{"Compute the loss in chunks", "Chunks are slightly slower.", {setting("training.loss", "chunked")}};
}

std::optional<Fix> smallerMicroBatch(const Plan& plan) {
    std::int64_t parts = std::min<std::int64_t>(2, plan.training.microBatch);
    while (plan.training.microBatch % parts != 0)
        ++parts;
    return splitBatch(plan.training, parts);
}

std::optional<Fix> singleSequences(const Plan& plan) {
    return splitBatch(plan.training, plan.training.microBatch);
}

std::optional<Fix> checkpointing(const Plan& plan) {
    if (plan.training.checkpointing == Checkpointing::Full && plan.training.checkpointEvery == 1)
        return {};
    return Fix{"Checkpoint every layer",
               "Recomputing adds a forward pass, about a third more compute.",
               {setting("training.checkpointing", "full"), setting("training.checkpoint_every", nullptr)}};
}

std::optional<Fix> activationOffload(const Plan& plan) {
    if (plan.training.offloadsActivations)
        return {};
    return Fix{"Offload activations",
               "Activations cross PCIe twice, and take pinned host memory.",
               {setting("training.activation_offload", true)}};
}

std::optional<Fix> eightBitOptimizer(const Plan& plan) {
    if (plan.training.optimizer != OptimizerKind::AdamW)
        return {};
    return Fix{"Use 8-bit AdamW",
               "Its moments are quantised, so the updates differ slightly.",
               {setting("training.optimizer", "adamw_8bit")},
               true};
}

std::optional<Fix> leanEvaluation(const Plan& plan) {
    const auto& evaluation = plan.training.evaluation;
    if (!evaluation || (evaluation->microBatch == 1 && evaluation->keptLogitBatches <= 1))
        return {};
    return Fix{"Evaluate one sequence at a time",
               "Evaluation takes longer.",
               {setting("training.evaluate",
                        {{"micro_batch", 1},
                         {"sequence_length", evaluation->sequenceLength},
                         {"kept_logit_batches", std::min<std::int64_t>(evaluation->keptLogitBatches, 1)}})}};
}

std::optional<Fix> shardedSaving(const Plan& plan) {
    if (plan.training.save != SaveKind::Full)
        return {};
    return Fix{"Save sharded checkpoints",
               "The shards must be merged afterwards to give one file.",
               {setting("training.save", "sharded")}};
}

} // namespace savers

const std::vector<Saver>& saversByCost() {
    using namespace savers;
    static const std::vector<Saver> all{leanLoading,   fusedOptimizer,    fusedAttention, leanEvaluation,
                                        shardedSaving, leanBuffers,       fusedLoss,      expandableSegments,
                                        checkpointing, singleSequences,   fullSharding,   optimizerOffload,
                                        weightOffload, activationOffload, unpinnedMemory, eightBitOptimizer};
    return all;
}

std::vector<Fix> fixesFrom(const Plan& plan, const std::vector<Saver>& wanted) {
    std::vector<Fix> fixes;
    for (const Saver saver : wanted)
        if (std::optional<Fix> fix = saver(plan))
            fixes.push_back(std::move(*fix));
    return fixes;
}

} // namespace headroom
