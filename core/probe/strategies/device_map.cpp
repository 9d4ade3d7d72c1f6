#include "core/plan/keys/key_value.h"
#include "core/plan/model/decoder.h"
#include "core/plan/strategy/device_map_options.h"
#include "core/probe/strategies/strategy_probe.h"

#include <algorithm>

namespace headroom {
namespace {

class DeviceMapProbe : public StrategyProbe {
public:
    void adaptLayout(ProbeAdapter& adapter, const Plan& plan) const override {
        const auto& options = *plan.strategy->as<DeviceMapOptions>();
        adapter.document = withMapLike(adapter.document, plan);
        adapter.note(std::any_of(options.placement.begin(), options.placement.end(),
                                 [](const auto& device) { return device && !isGpu(*device); }),
                     "layers on the CPU or the disk moved to the last GPU");
    }
};

} // namespace

PlanDocument withMapLike(const PlanDocument& document, const Plan& original) {
    const Plan plan = document.with(keys::strategy, strategySection(DeviceMapOptions::name)).resolve();
    const Architecture& model = *plan.model;
    const Decoder& from = *decoderOf(*original.model);
    const Decoder& to = *decoderOf(model);
    const int gpus = plan.cluster.gpusPerNode();
    const auto gpuOf = [&](ModuleId module) {
        const MapDevice device =
            deviceOf(*original.model, original.strategy->as<DeviceMapOptions>()->placement, module);
        return isGpu(device) ? indexOf(device) * gpus / original.cluster.gpusPerNode() : gpus - 1;
    };
    Json map{{"", gpuOf(from.tokenEmbedding)}};
    for (std::size_t layer = 0; layer < model.blocks.size(); ++layer)
        map[model.pathOf(model.blocks[layer])] =
            gpuOf(original.model->blocks[(2 * layer + 1) * original.model->blocks.size() / (2 * model.blocks.size())]);
    map[model.pathOf(to.finalNorm)] =
        gpuOf(from.finalNorm != ModuleId::None ? from.finalNorm : original.model->blocks.back());
    map[model.pathOf(to.head)] = gpuOf(to.spec.tiedEmbeddings ? from.tokenEmbedding : from.head);
    return document.with(keys::strategy, strategySection(DeviceMapOptions::name, {{keys::device_map::map, map}}));
}

std::unique_ptr<StrategyProbe> probeOf(StrategyTag<DeviceMapOptions> /*tag*/) {
    return std::make_unique<DeviceMapProbe>();
}

} // namespace headroom
