#include "core/simulation/confidence_of.h"

#include "core/base/json.h"
#include "core/base/resources.h"
#include "core/plan/model/decoder.h"
#include "core/simulation/strategies/drivers.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {
namespace {

/// Fewer say too little about a kind of plan.
constexpr int leastRuns = 3;

/// What of the plan has been neither measured nor traced; empty if there is nothing.
std::string underivedPartOf(const Plan& plan) {
    const Training& training = plan.training;
    const Decoder* decoder = decoderOf(*plan.model);
    const Parallelism& parallelism = plan.strategy->parallelism;
    if (decoder != nullptr && decoder->spec.code.isRemote)
        return "this model's own code";
    if (training.preference)
        return "preference training";
    if (training.optimizer != OptimizerKind::AdamW)
        return "this optimizer";
    if (training.quantization && training.quantization->type == QuantizedType::Int8)
        return "int8";
    if (training.loss != LossKind::Plain && !parallelism.usesMegatron)
        return "this loss";
    if (training.offloadsActivations || training.stepsInBackward)
        return training.stepsInBackward ? "the step inside backward" : "activation offload";
    if (!parallelism.usesMegatron && (parallelism.splitsModel() || parallelism.context > 1))
        return "model parallelism under FSDP2";
    return {};
}

bool isTracedOnCpu(const Plan& plan) {
    return !plan.training.quantization && sim::simulationOf(plan).evidence(plan).isTracedOnCpu;
}

} // namespace

std::string planKindOf(const Plan& plan) {
    return plan.strategy->kind() + sim::simulationOf(plan).evidence(plan).variant +
           (plan.training.quantization ? ", quantised" : "");
}

Confidence confidenceOf(const Plan& plan, const std::vector<Finding>& findings) {
    static const Json ranges = Json::parse(resourceText("error-ranges.json"));
    const Json& all = ranges.at("all");
    const Json own = ranges.value(planKindOf(plan), Json{{"runs", 0}, {"below", 0}, {"above", 0}});
    const std::string underived = underivedPartOf(plan);
    const bool hasGaps = std::any_of(findings.begin(), findings.end(), [](const Finding& finding) {
        return finding.id == "unmodelled_setting" || finding.id == "vision_tower_not_run";
    });

    Confidence confidence{Evidence::GpuRuns, own["below"], own["above"]};
    if (own["runs"] >= leastRuns && underived.empty() && !hasGaps) {
        confidence.summary =
            fmt::format("Checked against {} published GPU runs of this strategy.", own["runs"].get<int>());
        return confidence;
    }
    confidence.below = std::max<double>(confidence.below, all["below"]);
    confidence.above = std::max<double>(confidence.above, all["above"]);
    confidence.evidence =
        underived.empty() && !hasGaps && isTracedOnCpu(plan) ? Evidence::CpuRuns : Evidence::SourceOnly;
    confidence.summary =
        confidence.evidence == Evidence::CpuRuns ? "Checked against the real framework on the CPU."
        : hasGaps ? "Derived from source, and some of the plan is not modelled: see the findings."
                  : fmt::format("Derived from source only, for {}.", underived.empty() ? "this strategy" : underived);
    return confidence;
}

} // namespace headroom
