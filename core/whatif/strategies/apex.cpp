#include "core/base/format.h"
#include "core/plan/sharding/apex_buckets.h"
#include "core/plan/strategy/apex_options.h"
#include "core/prediction/verdict.h"
#include "core/whatif/advice/advisor.h"
#include "core/whatif/strategies/common_fixes.h"
#include "core/whatif/strategies/strategy_whatif.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

void adviseOnBuckets(Advisor& advisor, ApexOptions options) {
    constexpr double apexWarnsBelow = 0.7;
    const Architecture& model = *advisor.plan.model;
    const int ranks = advisor.plan.cluster.worldSize();
    const double use = ratio(model.trainableCount(), ApexBuckets(model, options, ranks).total());
    Bytes lost; // read as the optimizer's step starts, when every bucket's shard is live
    for (const PhaseSpan& span : advisor.device.timeline->spans())
        if (span.phase == Phase::Optimizer)
            lost = advisor.device.timeline->at(span.begin).bytes[Category::Padding];
    if (use >= apexWarnsBelow && lost < safetyMargin(advisor.device.capacity) / 2)
        return;

    const double cap = options.bucketMebibytes;
    const auto current = static_cast<std::int64_t>(std::ceil(cap));
    std::vector<PaddedSize> layouts;
    for (std::int64_t size = ceilDiv(current, 2); size <= 2 * current; size += ceilDiv(current, 400)) {
        options.bucketMebibytes = std::max(static_cast<double>(size), cap / 2);
        layouts.push_back({size, ApexBuckets(model, options, ranks).total()});
    }
    std::vector<Fix> candidates;
    for (const std::int64_t size : mostPromising(layouts, cap))
        candidates.push_back({fmt::format("Set bucket_cap_mb to {}", size),
                              static_cast<double>(size) < cap ? "More and smaller messages; the results are the same."
                                                              : "Fewer and larger messages; the results are the same.",
                              {setting(keys::apex::bucketSize, size)}});
    advisor.findings.push_back(
        {.id = "bucket_utilization",
         .severity = Severity::Warning,
         .message = fmt::format("Buckets of {} MiB are {:.0f}% full, and their padding takes {} on each GPU{}. The "
                                "loss rises and falls with the size like a sawtooth.",
                                cap, 100 * use, formatBytes(lost),
                                use < apexWarnsBelow ? "" : ", though Apex warns only below 70%"),
         .bytes = lost,
         .fix = advisor.best(candidates)});
}

class ApexWhatIf : public WhatIfFor<ApexOptions> {
public:
    void share(const Plan& plan, Sharing& sharing) const override {
        const ApexOptions& apex = optionsOf(plan);
        sharing.optimizerShards = sharing.replicas;
        sharing.overlapsTraffic = apex.overlapsGradients;
        sharing.reduceType = apex.gradientType;
        sharing.bucket =
            Elements(static_cast<std::int64_t>(apex.bucketMebibytes * ratio(MiB, sizeOf(apex.gradientType))));
        sharing.updatesInFp32 =
            sharing.updatesInFp32 || apex.storesRemainders || (apex.storesParameters && apex.stateType == DType::Fp32);
    }

    [[nodiscard]] LayoutMap layoutMap(const Plan& plan) const override {
        const int world = plan.cluster.worldSize();
        const ApexBuckets layout(*plan.model, optionsOf(plan), world);
        std::vector<Cut> cuts;
        cuts.reserve(layout.filled.size());
        for (const Elements filled : layout.filled)
            cuts.push_back({fmt::format("bucket {}", cuts.size()), layout.share, filled});
        return {"Shards of Apex's buckets", rowsOfCuts(plan, cuts, world)};
    }

    [[nodiscard]] StateEstimate stateEstimate(const Plan& /*plan*/) const override {
        return StateEstimate::SmallestTypes;
    }

    [[nodiscard]] std::optional<Fix> leanBuffers(const Plan& plan) const override {
        const auto& options = optionsOf(plan);
        return fixes::onlyIf(options.sealsEachLayer || options.contiguousGradients,
                             fixes::smallerBuffers({setting(keys::apex::sealsEachLayer, false),
                                                    setting(keys::apex::contiguousGradients, false)}));
    }

    void adviseOnLayout(Advisor& advisor) const override { adviseOnBuckets(advisor, optionsOf(advisor.plan)); }

    [[nodiscard]] std::vector<Fix> bucketSizes(const Plan& plan) const override {
        return fixes::sizesBesides(optionsOf(plan).bucketMebibytes, {25, 50, 100, 200, 400}, keys::apex::bucketSize);
    }
};

} // namespace

std::unique_ptr<StrategyWhatIf> whatIfOf(StrategyTag<ApexOptions> /*tag*/) {
    return std::make_unique<ApexWhatIf>();
}

} // namespace headroom
