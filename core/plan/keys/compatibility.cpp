#include "core/base/spelling.h"
#include "core/plan/model/decoder.h"
#include "core/plan/keys/form.h"
#include "core/plan/keys/plan_keys.h"
#include "core/plan/strategy/deepspeed_options.h"

#include <fmt/core.h>

#include <algorithm>

namespace headroom {
namespace {

/// Something in `training` that only some strategies can do.
struct Feature {
    const char* key;
    const char* name;
    bool (*isUsed)(const Training&);
    std::string_view strategies;
};

constexpr Feature limitedFeatures[] = {
    {"lora", "LoRA", [](const Training& t) { return t.lora.has_value(); },
     "single ddp deepspeed fsdp1 fsdp2 device_map colossalai_zero colossalai_gemini apex_distributed_adam"},
    {"quantization", "quantisation", [](const Training& t) { return t.quantization.has_value(); },
     "single ddp deepspeed fsdp1 fsdp2 device_map colossalai_zero"},
    {"optimizer", "Muon, which needs whole matrices,",
     [](const Training& t) { return t.optimizer == OptimizerKind::Muon; }, "single ddp fsdp2 device_map"},
    {"optimizer", "an optimizer other than AdamW",
     [](const Training& t) { return t.optimizer != OptimizerKind::AdamW; },
     "single ddp deepspeed fsdp1 fsdp2 device_map"},
    {"optimizer_in_backward", "a step inside the backward pass", [](const Training& t) { return t.stepsInBackward; },
     "single fsdp2 device_map"},
    {"dpo", "preference training", [](const Training& t) { return t.preference.has_value(); },
     "single ddp deepspeed fsdp1 fsdp2 device_map colossalai_zero colossalai_gemini"},
    {"loss", "the chunked loss", [](const Training& t) { return t.loss == LossKind::Chunked; },
     "single ddp deepspeed fsdp1 fsdp2 device_map colossalai_zero colossalai_gemini apex_distributed_adam"},
};

} // namespace

void checkCompatibility(const Form& form, const Plan& plan) {
    const Training& training = plan.training;
    const std::string kind = plan.strategy->kind();
    for (const Feature& feature : limitedFeatures) {
        const std::vector<std::string_view> kinds = splitWords(feature.strategies);
        if (feature.isUsed(training) && std::find(kinds.begin(), kinds.end(), kind) == kinds.end())
            form.refuse(feature.key, fmt::format("{} does not work with \"{}\"; it does with {}", feature.name, kind,
                                                 listAlternatives({kinds.begin(), kinds.end()})));
    }
    if (training.quantization && training.quantization->type == QuantizedType::Int8 && plan.strategy->shardsWeights())
        form.refuse("quantization.type", R"("int8" weights cannot be sharded; use "nf4" or "fp4")");
    if (const auto* zero = plan.strategy->as<DeepSpeedOptions>();
        zero != nullptr && zero->optimizerOffload.device != OffloadDevice::None &&
        training.optimizer != OptimizerKind::AdamW)
        form.refuse("optimizer", R"(DeepSpeed offloads only its own Adam, so this must be "adamw")");
    if (training.stepsInBackward && training.gradientAccumulation > 1)
        form.refuse("optimizer_in_backward", "leaves no gradients to accumulate, so gradient_accumulation must be 1");
    if (decoderOf(*plan.model) == nullptr && (training.loss != LossKind::Plain || training.preference))
        form.refuse(training.preference ? "dpo" : "loss",
                    fmt::format("is for causal language models, and {} is not one", plan.model->family));
    if (training.preference && training.loss != LossKind::Plain)
        form.refuse("loss", R"(must be "plain" under dpo, which has its own)");
    if (plan.strategy->parallelism.splitsModel() &&
        (training.lora || training.preference || training.frozenLayers > 0 || !training.frozenModules.empty()))
        form.refuse(training.lora         ? "lora"
                    : training.preference ? "dpo"
                                          : "frozen_layers",
                    "is not modelled under tensor, pipeline or expert parallelism");
}

} // namespace headroom
