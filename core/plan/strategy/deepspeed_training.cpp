#include "core/base/json_text.h"
#include "core/base/spelling.h"
#include "core/plan/keys/limits.h"
#include "core/plan/keys/type_choices.h"
#include "core/plan/strategy/deepspeed_keys.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace headroom {
namespace {

/// DeepSpeed requires total = micro x accumulation x ranks, and derives whichever is missing.
struct BatchTriple {
    std::optional<std::int64_t> total;
    std::optional<std::int64_t> micro;
    std::optional<std::int64_t> accumulation;

    void complete(int ranks) {
        if (total && !micro)
            micro = *total / ranks / accumulation.value_or(1);
        if (total && !accumulation && *micro > 0)
            accumulation = *total / ranks / *micro;
    }
    [[nodiscard]] bool addsUp(int ranks) const {
        return !total || *total == micro.value_or(1) * accumulation.value_or(1) * ranks;
    }
};

std::optional<std::int64_t> writtenCount(const Form& training, KeyPath key, Range<std::int64_t> range) {
    return training.has(key) ? std::optional(training.peek(key).integer(range)) : std::nullopt;
}

void suggestBatch(Form& config, const Form& training, Plan& plan) {
    const int ranks = plan.cluster.worldSize();
    const auto micro = writtenCount(training, keys::microBatch, limits::microBatch);
    const auto accumulation = writtenCount(training, keys::accumulation, limits::accumulation);
    BatchTriple batch{config.optionalInteger(keys::deepspeed::globalBatch, {}, {1, std::int64_t{1} << 40}),
                      config.optionalInteger(keys::deepspeed::microBatch, {}, limits::microBatch),
                      config.optionalInteger(keys::deepspeed::accumulation, {}, limits::accumulation)};
    if (!batch.micro && !batch.accumulation)
        batch = {batch.total, micro, accumulation};
    batch.complete(ranks);
    if (!micro && !accumulation && !batch.addsUp(ranks))
        config.refuse("train_batch_size",
                      fmt::format("{} is not the micro-batch times the accumulation steps times the {} GPUs, as "
                                  "DeepSpeed requires",
                                  *batch.total, ranks));
    batch.micro = micro.value_or(std::max<std::int64_t>(1, batch.micro.value_or(1)));
    batch.accumulation = accumulation.value_or(std::max<std::int64_t>(1, batch.accumulation.value_or(1)));
    if (*batch.micro > limits::microBatch.highest || *batch.accumulation > limits::accumulation.highest)
        config.refuse("train_batch_size", fmt::format("{} is too large for {} GPUs", *batch.total, ranks));
    if (!batch.addsUp(ranks))
        plan.findings.push_back(
            {"config_overridden", Severity::Warning,
             fmt::format("The plan's batch is {} × {} steps × {} GPUs, so DeepSpeed will refuse the config's "
                         "train_batch_size of {}. Change it, or set it to \"auto\".",
                         *batch.micro, *batch.accumulation, ranks, *batch.total)});
    plan.training.microBatch = *batch.micro;
    plan.training.gradientAccumulation = *batch.accumulation;
}

/// Nothing if the config leaves the choice open.
std::optional<DType> configuredWeights(Form& config) {
    Form fp16 = config.section({"fp16"});
    Form bf16 = config.section({config.has("bf16") ? "bf16" : "bfloat16"});
    const bool inFp16 = fp16.flag({"enabled"}, false);
    const bool inBf16 = bf16.flag({"enabled"}, false);
    fp16.unsupported("fp16_master_weights_and_grads", "keeping master weights in 16 bits");
    bf16.unsupported("bf16_master_weights_and_grads", "keeping master weights in 16 bits");
    bf16.unsupported("bf16_optimizer_states", "keeping optimizer state in 16 bits");
    fp16.ignore("auto_cast loss_scale initial_scale_power loss_scale_window hysteresis consecutive_hysteresis "
                "min_loss_scale");
    bf16.ignore("immediate_grad_update check_grad_overflow");
    fp16.finish();
    bf16.finish();
    if (inFp16 && inBf16)
        bf16.refuse("enabled", "cannot be true while fp16.enabled is true: DeepSpeed takes only one");
    if (inFp16 || inBf16)
        return inFp16 ? DType::Fp16 : DType::Bf16;
    if (bf16.isAuto("enabled"))
        return DType::Bf16;
    if (fp16.isAuto("enabled"))
        return DType::Fp16;
    return fp16.has("enabled") || bf16.has("enabled") ? std::optional(DType::Fp32) : std::nullopt;
}

void suggestPrecision(Form& config, const Form& training, Plan& plan) {
    const auto weights = configuredWeights(config);
    Form autocast = config.section({"torch_autocast"});
    if (autocast.flag({"enabled"}, false)) {
        plan.training.autocast = autocast.choice({"dtype"}, DType::Fp16, optionalTypeChoices("default", false));
        plan.training.weights = DType::Fp32;
    } else if (!weights && !training.has(keys::weights)) {
        plan.findings.push_back({"deepspeed_precision", Severity::Note,
                                 "The DeepSpeed config enables neither bf16 nor fp16. The figures are for bf16, which "
                                 "needs \"bf16\": {\"enabled\": true}; without it DeepSpeed trains in fp32."});
    }
    plan.training.weights = weights.value_or(plan.training.weights);
}

void suggestOptimizer(Form& config, const Form& training, Plan& plan) {
    Form optimizer = config.section({"optimizer"});
    const auto type = optimizer.optionalText(keys::deepspeed::optimizerType, {});
    if (!type)
        return;
    const std::string name = lowerCase(*type);
    if (name != "adam" && name != "adamw" && !training.has(keys::optimizer))
        optimizer.refuse("type", quoteJson(*type) + R"( is not supported; use "Adam" or "AdamW")");
    if (!buildsOwnAdam(config))
        plan.training.optimizerImpl = OptimizerImpl::Foreach;
}

} // namespace

bool buildsOwnAdam(Form& config) {
    Form optimizer = config.section({"optimizer"});
    return optimizer.has("type") && !optimizer.section({"params"}).flag({"torch_adam"}, false);
}

void suggestDeepSpeedTraining(const Form& strategy, const Form& training, Plan& plan) {
    Form config = Form(strategy).foreignSection(keys::deepspeed::config, {});
    suggestPrecision(config, training, plan);
    suggestOptimizer(config, training, plan);
    suggestBatch(config, training, plan);
}

} // namespace headroom
