#include "core/engine/answer.h"

#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/spelling.h"
#include "core/engine/cluster_json.h"
#include "core/plan/strategy/colossalai_options.h"
#include "core/prediction/predict_trace.h"
#include "core/trace/trace_file.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <iterator>

namespace headroom {
namespace {

bool isBeyondTheCard(const Finding& finding) {
    return finding.id == "bf16_unsupported" || finding.id == "flash_unsupported";
}

/// Keeps the user's own spelling of the cluster, unless that now means other hardware than the trace's.
PlanDocument carriedPlan(const Trace& trace) {
    const PlanDocument document = PlanDocument::parse(trace.plan);
    const Json hardware = clusterJson(trace.hardware);
    return clusterJson(clusterOf(document)) == hardware ? document : document.with(keys::cluster, hardware);
}

/// No figure depends on the plan, so one that is refused costs the trace only its advice.
void dropPlan(Trace& trace, const InputError& error) {
    trace.plan.clear();
    trace.findings.push_back({"plan_left_out", Severity::Warning,
                              fmt::format("The trace's plan cannot be used, so there is no advice: {}.",
                                          InputError(error.key(), error.cause()).what())});
}

/// Gemini's auto placement fills whatever card it finds.
bool fillsItsCard(const PlanDocument& document) {
    const Json* placement = document.find(keys::gemini::autoPlacement);
    return placement != nullptr && placement->is_string() && lowerCase(placement->get<std::string>()) == "auto";
}

} // namespace

GivenRun runOf(Trace trace, std::filesystem::path file) {
    PlanDocument document(Json{{"cluster", clusterJson(trace.hardware)}});
    try {
        if (!trace.plan.empty()) {
            const PlanDocument carried = carriedPlan(trace);
            (void)carried.resolve();
            document = carried;
        }
    } catch (const InputError& error) {
        dropPlan(trace, error);
    }
    return {document, std::make_shared<const Trace>(std::move(trace)), std::move(file)};
}

GivenRun openRun(const std::filesystem::path& file) {
    return looksLikeTrace(file) ? runOf(openTrace(file), file) : GivenRun{PlanDocument::open(file)};
}

PlanDocument openPlan(const std::filesystem::path& file) {
    if (!looksLikeTrace(file))
        return PlanDocument::open(file);
    const Trace trace = openTrace(file);
    try {
        if (trace.plan.empty())
            throw InputError({}, "is a trace that has no plan; predict, compare and report take it as it is");
        return carriedPlan(trace);
    } catch (const InputError& error) {
        throw error.inFile(file.string());
    }
}

Trace placedTrace(const GivenRun& run) {
    const Json own = clusterJson(run.trace->hardware);
    if (const Json* written = run.document.find("cluster"); written != nullptr && *written == own)
        return *run.trace;
    const Cluster cluster = clusterOf(run.document);
    if (clusterJson(cluster) == own)
        return *run.trace;

    Trace trace = onHardware(*run.trace, cluster, fillsItsCard(run.document));
    if (!run.hasPlan())
        return trace;
    try {
        // What the cards cannot do is said of the new ones, not of those that the trace was made on.
        const Plan plan = run.document.resolve();
        std::erase_if(trace.findings, isBeyondTheCard);
        std::copy_if(plan.findings.begin(), plan.findings.end(), std::back_inserter(trace.findings), isBeyondTheCard);
        trace.plan = compactJson(run.document.json());
    } catch (const InputError& error) {
        dropPlan(trace, error);
    }
    return trace;
}

Answer::Answer(Trial trial)
    : GivenRun{std::move(trial.document)}, plan(std::move(trial.plan)), prediction(std::move(trial.prediction)) {}

Answer::Answer(GivenRun replayed)
    : GivenRun(std::move(replayed)), plan(hasPlan() ? std::optional(document.resolve()) : std::nullopt),
      prediction(predictFrom(*trace)) {}

Answer Answer::to(const GivenRun& run) {
    try {
        return run.trace ? Answer(runOf(placedTrace(run), run.traceFile)) : Answer(Trial::of(run.document));
    } catch (const InputError& error) {
        throw error.inFile(run.file().string());
    }
}

} // namespace headroom
