#include "core/base/spelling.h"
#include "core/base/words.h"
#include "core/configs/exporting/writers.h"
#include "core/plan/strategy/colossalai_options.h"
#include "core/plan/strategy/deepspeed_options.h"

namespace headroom {
namespace {

bool isAutoValue(const Json& value) {
    return value.is_string() && lowerCase(value.get<std::string>()) == "auto";
}

/// DeepSpeed itself refuses "auto". Only the optimizer's and the scheduler's are kept, which are the trainer's to fill.
void fillAutoValues(Json& section, const std::string& key, const EffectivePlan& plan) {
    for (const auto& item : section.items()) {
        const std::string path = key + "." + item.key();
        if (isAutoValue(item.value()))
            item.value() = item.key() == "gradient_clipping" ? Json(1.0) : plan[path];
        else if (item.value().is_object() && !isAmong(item.key(), "optimizer scheduler"))
            fillAutoValues(item.value(), path, plan);
    }
}

Json nearestConfig(const EffectivePlan& plan) {
    const int stage = nearestZeroStage(plan);
    const bool offloads = plan.has(keys::cpuOffload, true);
    return {{"zero_optimization",
             {{"stage", stage},
              {"offload_optimizer",
               onlyIf(stage > 0 && (offloads || plan[keys::gemini::offloadedOptimizer] > 0), {{"device", "cpu"}})},
              {"offload_param",
               onlyIf(stage == 3 && (offloads || plan[keys::gemini::offloadedParameters] > 0), {{"device", "cpu"}})}}}};
}

} // namespace

Json deepSpeedSettings(const EffectivePlan& plan, const OwnFile& own) {
    const Json* written = plan.document.find(keys::deepspeed::config);
    Json config = !plan.isNativeTo(SourceKind::DeepSpeed)      ? nearestConfig(plan)
                  : written != nullptr && written->is_object() ? *written
                                                               : Json::object();
    if (own.root == nullptr)
        fillAutoValues(config, keys::deepspeed::config.text(), plan);
    if (!config.contains("zero_optimization") && own.root == nullptr)
        config["zero_optimization"] = {{"stage", 0}};

    const Training& training = plan.plan.training;
    PlanDocument edited(config);
    const auto state = [&](const std::string& path, const Json& value, bool isNeeded) {
        const ConfigNode* held = own.at(path);
        const bool isOpen = held == nullptr || isAutoValue(held->json());
        if (own.root == nullptr || !isOpen || (isNeeded && !own.hasTrainer))
            edited = edited.with(path, value);
    };
    state("train_micro_batch_size_per_gpu", training.microBatch, true);
    state("gradient_accumulation_steps", training.gradientAccumulation, true);
    state("train_batch_size",
          checkedProduct(checkedProduct(training.microBatch, training.gradientAccumulation),
                         plan.plan.cluster.worldSize()),
          false);
    const Json* autocasts = edited.find("torch_autocast.enabled");
    const DType type = autocasts != nullptr && *autocasts == true ? training.weights
                       : plan.isNativeTo(SourceKind::DeepSpeed)   ? training.weights
                                                                  : plan.plan.computeType();
    state(config.contains("bfloat16") ? "bfloat16.enabled" : "bf16.enabled", type == DType::Bf16, true);
    state("fp16.enabled", type == DType::Fp16, true);
    return edited.json();
}

} // namespace headroom
