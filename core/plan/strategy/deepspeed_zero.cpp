#include "core/plan/keys/limits.h"
#include "core/plan/strategy/deepspeed_keys.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {
namespace {

/// DeepSpeed takes each "stage3_" key without its prefix too. Gives the spelling that is written.
std::string_view stage3Name(Form& zero, std::string_view name) {
    const std::string_view bare = name.substr(std::string_view("stage3_").size());
    if (zero.has(bare) && zero.has(name))
        zero.refuse(bare, fmt::format("is also written as {}; DeepSpeed takes only one", name));
    zero.ignore(name);
    zero.ignore(bare);
    return zero.has(bare) ? bare : name;
}

/// `whenAuto` is what Trainer puts in place of "auto". Where it puts nothing, DeepSpeed takes its default.
void readCount(Form& zero, Key key, Elements& count, std::optional<std::int64_t> whenAuto = {}) {
    key.frameworkName = key.name;
    const bool isAuto = zero.isAuto(key.name);
    if (key.name.starts_with("stage3_"))
        key.name = stage3Name(zero, key.name);
    count = Elements(zero.integer(key, isAuto && whenAuto ? *whenAuto : count.count(), limits::elements));
}

void readZeroReduction(Form& zero, std::int64_t width, DeepSpeedOptions& options) {
    const bool isZero = options.stage > 0;
    const bool replicatesWeights = isZero && options.stage < 3;
    readCount(zero,
              {.name = keys::deepspeed::reduceBucketSize.name(),
               .label = "Reduce bucket",
               .help = "Gradient elements reduced at once. The buffer is allocated whole, however small the model.",
               .applies = isZero},
              options.reduceBucketSize, width * width);
    if (options.reduceBucketSize.isZero())
        zero.refuse("reduce_bucket_size", "must be above 0, as DeepSpeed requires");
    options.overlapCommunication = zero.flag(keys::deepspeed::overlapCommunication,
                                             {.label = "Overlap reduction",
                                              .help = "Reduces on a second stream during backward. Stages 1 and 2 "
                                                      "then need a second reduce bucket.",
                                              .frameworkName = "overlap_comm",
                                              .applies = isZero},
                                             options.stage == 3);
    options.contiguousGradients = zero.flag({.name = "contiguous_gradients",
                                             .label = "Contiguous gradients",
                                             .help = "Copies gradients into one bucket as they arrive. It costs the "
                                                     "bucket and avoids fragmentation.",
                                             .frameworkName = "contiguous_gradients",
                                             .advanced = true,
                                             .applies = isZero},
                                            options.contiguousGradients);
    options.reduceScatter = zero.flag({.name = "reduce_scatter",
                                       .label = "Reduce-scatter",
                                       .help = "Sends each rank only its share of the gradients, which changes the "
                                               "temporary copies made of a bucket.",
                                       .frameworkName = "reduce_scatter",
                                       .advanced = true,
                                       .applies = isZero},
                                      options.reduceScatter);
    options.roundRobinGradients = zero.flag(keys::deepspeed::roundRobinGradients,
                                            {.label = "Round-robin gradients",
                                             .help = "Deals the tensors out among the ranks before flattening. Shares "
                                                     "keep their size, but hold different tensors.",
                                             .frameworkName = "round_robin_gradients",
                                             .advanced = true,
                                             .applies = replicatesWeights},
                                            options.roundRobinGradients);
}

void readZeroGathering(Form& zero, std::int64_t width, DeepSpeedOptions& options) {
    const bool applies = options.stage == 3;
    readCount(zero,
              {.name = keys::deepspeed::prefetchBucketSize.name(),
               .label = "Prefetch bucket",
               .help = "Weight elements gathered ahead of their use, and so live beside the module that is running.",
               .applies = applies},
              options.prefetchBucketSize, static_cast<std::int64_t>(0.9 * width * width));
    readCount(zero,
              {.name = keys::deepspeed::maxLiveParameters.name(),
               .label = "Most live parameters",
               .help = "Prefetching stops once this many weight elements are gathered.",
               .advanced = true,
               .applies = applies},
              options.maxLiveParameters);
    readCount(zero,
              {.name = keys::deepspeed::maxReuseDistance.name(),
               .label = "Reuse distance",
               .help = "A weight stays gathered if it is needed again within this many elements, as the last blocks "
                       "are between forward and backward.",
               .advanced = true,
               .applies = applies},
              options.maxReuseDistance);
    readCount(zero,
              {.name = keys::deepspeed::parameterPersistence.name(),
               .label = "Persistence threshold",
               .help = "Tensors with no more elements than this stay gathered on every GPU.",
               .advanced = true,
               .applies = applies},
              options.parameterPersistenceThreshold, 10 * width);
    if (const auto limit =
            zero.optionalInteger({stage3Name(zero, "stage3_model_persistence_threshold")}, limits::elements))
        options.modelPersistenceThreshold = Elements(*limit);
}

void readZeroStep(Form& zero, DeepSpeedOptions& options) {
    const bool applies = options.stage == 3;
    readCount(
        zero,
        {.name = keys::deepspeed::subGroupSize.name(),
         .label = "Sub-group size",
         .help = "A rank's elements that are updated at once. The step holds an fp32 copy of this many gradients.",
         .advanced = true,
         .applies = applies},
        options.subGroupSize);
    const bool legacy = zero.flag({"stage3_gather_fp16_weights_on_model_save"}, false);
    options.gatherWeightsOnSave =
        zero.flag({.name = stage3Name(zero, "stage3_gather_16bit_weights_on_model_save"),
                   .label = "Gather weights to save",
                   .help = "Saving gathers the model, module by module, into rank 0's host memory.",
                   .frameworkName = "stage3_gather_16bit_weights_on_model_save",
                   .advanced = true,
                   .applies = applies},
                  legacy);
}

void refuseZeroVariants(Form& zero) {
    for (const std::string_view name : {"zero_quantized_weights", "zero_quantized_nontrainable_weights",
                                        "zero_quantized_gradients", "zeropp_loco_param"})
        zero.unsupported(name, "ZeRO++ quantization");
    if (const auto size = zero.integer({"zero_hpz_partition_size"}, 1, {0, limits::mostGpus}); size > 1)
        zero.refuse("zero_hpz_partition_size",
                    fmt::format("ZeRO++ hierarchical partitioning is not supported, so this must be 1, not {}", size));
    if (const auto size = zero.integer({"mics_shard_size"}, -1, {-1, limits::mostGpus}); size > 0)
        zero.refuse("mics_shard_size", fmt::format("MiCS is not supported; remove {} to plan without it", size));
    zero.unsupported("mics_hierarchical_params_gather", "MiCS");
    zero.unsupported("zenflow", "ZenFlow");
    zero.unsupported("reflow", "Reflow");
}

void noteZeroVariants(Form& zero, Plan& plan, int stage) {
    constexpr std::string_view effect = "The figures are for its default.";
    const auto noteUnless = [&](std::string_view name, bool usual, bool matters) {
        if (zero.flag({name}, usual) != usual && matters)
            noteUnmodelled(plan, zero.peek(name), effect);
    };
    const bool replicatesWeights = stage == 1 || stage == 2;
    noteUnless("use_multi_rank_bucket_allreduce", true, replicatesWeights);
    noteUnless("parameter_alignment", false, replicatesWeights);
    noteUnless("retain_gpu_grad_partition_until_step", false, stage > 0);
    noteUnless("memory_efficient_linear", true, stage == 3);
    noteUnless(stage3Name(zero, "stage3_use_all_reduce_for_fetch_params"), false, stage == 3);
    noteUnless(stage3Name(zero, "stage3_allgather_sequential"), false, stage == 3);
    const std::string_view granularity = stage3Name(zero, "stage3_module_granularity_threshold");
    if (zero.integer({granularity}, 0, limits::elements) > 0 && stage == 3)
        noteUnmodelled(plan, zero.peek(granularity), effect);
    zero.ignore("leaf_module");
    if (zero.has("leaf_module") && stage == 3)
        noteUnmodelled(plan, zero.peek("leaf_module"), effect);
    if (!zero.flag({"compute_grad_norm"}, true) && !replicatesWeights)
        zero.refuse("compute_grad_norm", "DeepSpeed takes false only in stages 1 and 2");
}

} // namespace

void readZeroOptimization(Form& config, Plan& plan, DeepSpeedOptions& options) {
    // The oldest configs say only "zero_optimization": true, which means stage 1.
    const JsonValue written = config.peek("zero_optimization");
    const bool isSwitch = written.isSet() && written.json()->is_boolean();
    Form zero = isSwitch ? config.emptySection({.name = keys::deepspeed::zero.name()})
                         : config.section(keys::deepspeed::zero, {});
    options.stage = zero.choice(keys::deepspeed::stage,
                                {.label = "ZeRO stage",
                                 .help = "Stage 1 divides the optimizer's state and master weights among the GPUs, "
                                         "stage 2 the gradients too, and stage 3 the weights as well.",
                                 .frameworkName = "zero_optimization.stage"},
                                isSwitch && written.boolean() ? 1 : 0);
    const std::int64_t width = std::max<std::int64_t>(1, plan.model->width);
    readZeroReduction(zero, width, options);
    readZeroGathering(zero, width, options);
    readZeroStep(zero, options);
    readZeroOffload(zero, plan, options);
    refuseZeroVariants(zero);
    noteZeroVariants(zero, plan, options.stage);
    zero.integer({"allgather_bucket_size"}, 0, limits::elements);
    zero.ignore("allgather_partitions load_from_fp32_weights elastic_checkpoint ignore_unused_parameters legacy_stage1 "
                "pipeline_loading_checkpoint override_module_apply log_trace_cache_warnings enable_sanity_checks "
                "save_muon_momentum_buffer_in_memory");
    zero.finish();
}

} // namespace headroom
