#include "core/plan/keys/key_value.h"
#include "core/plan/strategy/deepspeed_options.h"
#include "core/plan/strategy/pytorch_options.h"
#include "core/probe/strategies/strategy_probe.h"

namespace headroom {
namespace {

/// With every "auto" and legacy key resolved, so that shrinking the model leaves the sizes alone.
Json resolvedConfig(const DeepSpeedOptions& options) {
    using namespace keys::deepspeed;
    std::vector<KeyValue> values{{stage, options.stage},
                                 {reduceBucketSize, options.reduceBucketSize.count()},
                                 {overlapCommunication, options.overlapCommunication}};
    if (options.stage < 3)
        values.emplace_back(roundRobinGradients, options.roundRobinGradients);
    else
        values.insert(values.end(), {{subGroupSize, options.subGroupSize.count()},
                                     {prefetchBucketSize, options.prefetchBucketSize.count()},
                                     {maxLiveParameters, options.maxLiveParameters.count()},
                                     {maxReuseDistance, options.maxReuseDistance.count()},
                                     {parameterPersistence, options.parameterPersistenceThreshold.count()}});
    if (options.modelPersistenceThreshold)
        values.emplace_back(modelPersistence, options.modelPersistenceThreshold->count());
    if (options.optimizerOffload.device != OffloadDevice::None)
        values.insert(values.end(),
                      {{optimizerDevice, OffloadDevice::Cpu}, {pinsOptimizer, options.optimizerOffload.pinMemory}});
    if (options.parameterOffload.device != OffloadDevice::None)
        values.insert(values.end(),
                      {{parameterDevice, OffloadDevice::Cpu}, {pinsParameters, options.parameterOffload.pinMemory}});
    if (options.configNamesOptimizer)
        values.emplace_back(optimizerType, std::string("AdamW"));
    return sectionWith(config, values);
}

PlanDocument withReduceBucket(const PlanDocument& document, double elements) {
    return document.with(keys::deepspeed::reduceBucketSize, static_cast<std::int64_t>(elements));
}

class DeepSpeedProbe : public StrategyProbe {
public:
    void adaptLayout(ProbeAdapter& adapter, const Plan& plan) const override {
        const auto& options = *plan.strategy->as<DeepSpeedOptions>();
        if (options.stage == 0)
            return adapter.replace(true, keys::strategy, strategySection(DdpOptions::name),
                                   "DeepSpeed without ZeRO replaced by DDP");
        const DType weights = plan.training.weights;
        adapter.note(options.accumulationType.value_or(weights) != weights,
                     "gradients accumulated in the weights' type");
        adapter.note(options.communicationType.value_or(weights) != weights, "gradients reduced in the weights' type");
        adapter.note(!options.contiguousGradients, "contiguous_gradients turned on");
        adapter.note(!options.reduceScatter, "reduce_scatter turned on");
        adapter.note(options.optimizerOffload.device == OffloadDevice::Nvme ||
                         options.parameterOffload.device == OffloadDevice::Nvme,
                     "offload to NVMe replaced by offload to the CPU");
        adapter.note(options.optimizerOffload.ratio < 1, "the whole optimizer offloaded, not a part of it");
        adapter.note(plan.versions.deepspeed.has_value(),
                     "the current DeepSpeed's behaviour, not that of the release named");
        adapter.document =
            adapter.document.with(keys::deepspeed::config, resolvedConfig(options)).without(keys::deepSpeedVersion);
    }

    [[nodiscard]] std::optional<SizeSetting> wholeBucket(const Plan& plan) const override {
        return SizeSetting{plan.strategy->as<DeepSpeedOptions>()->reduceBucketSize, withReduceBucket};
    }
};

} // namespace

std::unique_ptr<StrategyProbe> probeOf(StrategyTag<DeepSpeedOptions> /*tag*/) {
    return std::make_unique<DeepSpeedProbe>();
}

} // namespace headroom
