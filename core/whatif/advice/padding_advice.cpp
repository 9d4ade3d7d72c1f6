#include "core/whatif/advice/advisor.h"
#include "core/whatif/advice/edits.h"
#include "core/base/format.h"
#include "core/prediction/verdict.h"
#include "core/plan/sharding/apex_buckets.h"
#include "core/plan/sharding/chunks.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

/// A value of a setting, and the elements that the layout then takes.
struct Layout {
    std::int64_t value = 0;
    Elements total;
};

/// The few that are worth simulating. Within a percent of the smallest, nearer values come first.
std::vector<std::int64_t> mostPromising(std::vector<Layout> layouts, double current) {
    const Elements least = std::min_element(layouts.begin(), layouts.end(), [](const Layout& a, const Layout& b) {
                               return a.total < b.total;
                           })->total;
    const auto key = [&](const Layout& layout) {
        return std::pair(std::floor(100 * (ratio(layout.total, least) - 1)),
                         std::abs(std::log(static_cast<double>(layout.value) / std::max(current, 1.0))));
    };
    std::stable_sort(layouts.begin(), layouts.end(), [&](const Layout& a, const Layout& b) { return key(a) < key(b); });
    std::vector<std::int64_t> values;
    for (std::size_t index = 0; index < std::min<std::size_t>(layouts.size(), 3); ++index)
        values.push_back(layouts[index].value);
    return values;
}

void adviseOnBuckets(Advisor& advisor, ApexOptions options) {
    constexpr double apexWarnsBelow = 0.7;
    const Architecture& model = *advisor.plan.model;
    const int ranks = advisor.plan.cluster.worldSize();
    const double use = ratio(model.trainableCount(), ApexBuckets(model, options, ranks).total());
    Bytes lost; // most is live as the step starts, once every bucket has been reduced
    for (const PhaseSpan& span : advisor.device.timeline->spans())
        if (span.phase == Phase::Optimizer)
            lost = advisor.device.timeline->at(span.begin).bytes[Category::Padding];
    if (use >= apexWarnsBelow && lost < safetyMargin(advisor.device.capacity) / 2)
        return;

    const double cap = options.bucketMebibytes;
    const auto current = static_cast<std::int64_t>(std::ceil(cap));
    std::vector<Layout> layouts;
    for (std::int64_t size = ceilDiv(current, 2); size <= 2 * current; size += ceilDiv(current, 400)) {
        options.bucketMebibytes = std::max(static_cast<double>(size), cap / 2);
        layouts.push_back({size, ApexBuckets(model, options, ranks).total()});
    }
    std::vector<Fix> candidates;
    for (const std::int64_t size : mostPromising(layouts, cap))
        candidates.push_back({fmt::format("Set bucket_cap_mb to {}", size),
                              static_cast<double>(size) < cap ? "More and smaller messages; the results are the same."
                                                              : "Fewer and larger messages; the results are the same.",
                              {setting("strategy.bucket_cap_mb", size)}});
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

void adviseOnChunks(Advisor& advisor, GeminiOptions options) {
    constexpr std::int64_t mebi = 1 << 20;
    const Architecture& model = *advisor.plan.model;
    const int ranks = advisor.plan.cluster.worldSize();
    const ChunkLayout layout(model, options, ranks);
    const double empty = 1 - ratio(model.trainableCount(), layout.total());
    const Bytes lost = advisor.device.atPeak[Category::Padding];
    if (empty < 0.05)
        return;

    const std::int64_t current = ceilDiv(layout.chunkSize.count(), mebi);
    std::vector<Layout> layouts;
    for (std::int64_t halves = 3; halves <= 10; ++halves) {
        const std::int64_t least = current * halves / 2;
        options.smallestChunk = Elements(least * mebi);
        if (options.smallestChunk < model.trainableCount()) // beyond it, nothing is sharded
            layouts.push_back({least, ChunkLayout(model, options, ranks).total()});
    }
    std::vector<Fix> candidates;
    for (const std::int64_t least :
         layouts.empty() ? std::vector<std::int64_t>() : mostPromising(layouts, static_cast<double>(current)))
        candidates.push_back({fmt::format("Set min_chunk_size_m to {}", least),
                              "Fewer and larger gathers; the results are the same.",
                              {setting("strategy.min_chunk_size_m", least)}});
    advisor.findings.push_back(
        {.id = "chunk_padding",
         .severity = advisor.severity(),
         .message = fmt::format("Gemini packs whole tensors into {} chunks, and {:.0f}% of their room stays empty. "
                                "That padding is gathered and kept with the weights: {} at the peak.",
                                layout.chunks.size(), 100 * empty, formatBytes(lost)),
         .bytes = lost,
         .fix = advisor.best(candidates)});
}

/// PyTorch's pinned blocks, as they stand when a step ends.
void adviseOnPinning(Advisor& advisor) {
    const HostPrediction& host = advisor.host;
    if (host.pinned < GiB)
        return;
    Bytes lost;
    for (const PhaseSpan& span : host.timeline->spans())
        if (span.phase == Phase::Optimizer)
            for (const LiveAllocation& row : host.timeline->liveAt(span.end - 1))
                lost += row.pinned && row.category == Category::Padding ? row.bytes : Bytes();
    if (lost < host.pinned / 20)
        return;
    advisor.findings.push_back(
        {.id = "pinned_rounding",
         .severity = host.verdict.value_or(Verdict::Fits) == Verdict::Fits ? Severity::Note : Severity::Warning,
         .message = fmt::format("PyTorch rounds each pinned block up to a power of two, which leaves {} of the host's "
                                "{} of pinned memory empty.",
                                formatBytes(lost), formatBytes(host.pinned)),
         .bytes = lost,
         .fix = advisor.bestOf({savers::unpinnedMemory}, true)});
}

} // namespace

void adviseOnPadding(Advisor& advisor) {
    if (const auto* apex = advisor.plan.strategy->as<ApexOptions>())
        adviseOnBuckets(advisor, *apex);
    if (const auto* gemini = advisor.plan.strategy->as<GeminiOptions>())
        adviseOnChunks(advisor, *gemini);
    adviseOnPinning(advisor);
}

} // namespace headroom
