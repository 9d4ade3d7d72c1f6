#include "core/whatif/explore/comparison.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {
namespace {

/// Padding that falls in other ranks' shards leaves this rank more than an even share of the real state. That excess
/// is padding's doing, though the bytes are master weights and moments.
Breakdown causesOn(const DevicePrediction& device, const Prediction& prediction) {
    Breakdown sum;
    std::int64_t ranks = 0;
    for (const DevicePrediction& peer : prediction.devices) {
        if (peer.stage != device.stage || peer.peakPhase != device.peakPhase)
            continue;
        ranks += std::ssize(peer.ranks);
        for (const Category category : allCategories)
            sum[category] += peer.atPeak[category] * std::ssize(peer.ranks);
    }
    Breakdown causes = device.atPeak;
    if (ranks == 0 || sum[Category::Padding] / ranks <= causes[Category::Padding])
        return causes;
    for (const Category category : {Category::Parameters, Category::MasterWeights, Category::OptimizerState}) {
        const Bytes excess = std::max(causes[category] - sum[category] / ranks, Bytes());
        causes[category] -= excess;
        causes[Category::Padding] += excess;
    }
    return causes;
}

PeakChange changeBetween(const Breakdown& before, Phase phaseBefore, const Breakdown& after, Phase phaseAfter) {
    PeakChange change{before.total(), after.total(), phaseBefore, phaseAfter};
    for (const Category category : allCategories)
        if (after[category] != before[category])
            change.parts.push_back({category, after[category] - before[category]});
    const auto order = [](const PeakChange::Part& part) {
        return std::pair(part.cause == Category::AllocatorCache, -magnitudeOf(part.bytes));
    };
    std::stable_sort(change.parts.begin(), change.parts.end(),
                     [&](const auto& a, const auto& b) { return order(a) < order(b); });
    return change;
}

} // namespace

Bytes PeakChange::changeInUse() const {
    return change() - (!parts.empty() && parts.back().cause == Category::AllocatorCache ? parts.back().bytes : Bytes());
}

std::optional<PeakChange::Part> PeakChange::mainCause() const {
    const Bytes inUse = changeInUse();
    const bool onlyCacheMoved = magnitudeOf(inUse) < magnitudeOf(change()) / 100;
    for (const Part& part : parts)
        if (!onlyCacheMoved && (part.bytes > Bytes()) == (inUse > Bytes()))
            return part;
    return parts.empty() ? std::nullopt : std::optional(parts.back());
}

PeakChange gpuChange(const Prediction& baseline, const Prediction& other) {
    const DevicePrediction& before = fullestDevice(baseline);
    const DevicePrediction& after = fullestDevice(other);
    return changeBetween(causesOn(before, baseline), before.peakPhase, causesOn(after, other), after.peakPhase);
}

PeakChange hostChange(const Prediction& baseline, const Prediction& other) {
    const HostPrediction& before = fullestHost(baseline);
    const HostPrediction& after = fullestHost(other);
    return changeBetween(before.atPeak, before.peakPhase, after.atPeak, after.peakPhase);
}

NamedTrial named(Trial trial) {
    const Json* written = trial.document.find("name");
    std::string name = written != nullptr && written->is_string() ? written->get<std::string>() : "";
    if (name.empty())
        name = trial.document.file().stem().string();
    if (name.empty())
        name = trial.plan.strategy->summary();
    return {std::move(name), std::move(trial)};
}

PlanComparison comparePlans(std::vector<NamedTrial> plans) {
    PlanComparison comparison{std::move(plans)};
    const Prediction& baseline = comparison.plans.at(0).trial.prediction;
    std::vector<PlanDocument> documents;
    for (auto plan = comparison.plans.begin(); plan != comparison.plans.end(); ++plan) {
        const std::string own = plan->name;
        const auto isNamesake = [&](const NamedTrial& other) { return other.name == plan->name; };
        for (int number = 2; std::any_of(comparison.plans.begin(), plan, isNamesake); ++number)
            plan->name = fmt::format("{} ({})", own, number);
        documents.push_back(plan->trial.document);
        comparison.changes.push_back(
            {gpuChange(baseline, plan->trial.prediction), hostChange(baseline, plan->trial.prediction)});
    }
    comparison.differences = settingDifferences(documents);
    return comparison;
}

} // namespace headroom
