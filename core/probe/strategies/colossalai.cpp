#include "core/plan/strategy/colossalai_options.h"
#include "core/probe/strategies/strategy_probe.h"

namespace headroom {
namespace {

PlanDocument withLeastChunk(const PlanDocument& document, double elements) {
    const double mebiElements = elements / (1 << 20);
    return document.with(keys::gemini::smallestChunk, mebiElements).with(keys::gemini::searchRange, mebiElements);
}

class LowLevelZeroProbe : public StrategyProbe {
public:
    void adaptState(ProbeAdapter& adapter, const Plan& plan) const override {
        const auto& options = *plan.strategy->as<LowLevelZeroOptions>();
        adapter.replace(!options.masterWeights, keys::colossal::masterWeights, true, "fp32 master weights kept");
    }
};

class GeminiProbe : public StrategyProbe {
public:
    void adaptState(ProbeAdapter& adapter, const Plan& plan) const override {
        const auto& options = *plan.strategy->as<GeminiOptions>();
        adapter.replace(!options.masterWeights, keys::colossal::masterWeights, true, "fp32 master weights kept");
        adapter.replace(options.autoPlacement, keys::gemini::autoPlacement, false,
                        "auto placement replaced by static placement, with the optimizer on the host");
        if (options.autoPlacement)
            adapter.document = adapter.document.with(keys::gemini::offloadedOptimizer, 1);
    }

    [[nodiscard]] std::optional<SizeSetting> leastChunk(const Plan& plan) const override {
        return SizeSetting{plan.strategy->as<GeminiOptions>()->smallestChunk, withLeastChunk};
    }
};

} // namespace

std::unique_ptr<StrategyProbe> probeOf(StrategyTag<LowLevelZeroOptions> /*tag*/) {
    return std::make_unique<LowLevelZeroProbe>();
}

std::unique_ptr<StrategyProbe> probeOf(StrategyTag<GeminiOptions> /*tag*/) {
    return std::make_unique<GeminiProbe>();
}

} // namespace headroom
