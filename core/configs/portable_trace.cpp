#include "core/configs/portable_trace.h"

#include "core/base/json_text.h"
#include "core/base/secrets.h"
#include "core/configs/embedded_plan.h"
#include "core/configs/importing/gpu_list.h"
#include "core/engine/cluster_json.h"
#include "core/simulation/simulate.h"

#include <nlohmann/json.hpp>

namespace headroom {

Trace portableTrace(const GivenRun& run) {
    Trace trace = run.trace ? placedTrace(run) : simulate(run.document.resolve());
    if (!run.trace || !trace.plan.empty())
        trace.plan = compactJson(portablePlan(run.document).json());

    // A plan's words, such as its cards' names, are repeated in the rest of its trace.
    const std::vector<std::string> known = secretsIn(formatJson(run.document.json()));
    const auto hide = [&](std::string& text) { text = withSecretsHidden(text, known); };
    for (Gpu& gpu : trace.hardware.gpus)
        hide(gpu.name);
    for (Finding& finding : trace.findings)
        hide(finding.message);
    for (Unchecked& each : trace.confidence.unchecked)
        hide(each.cause);
    hide(trace.confidence.summary);
    return trace;
}

GivenRun onGpus(GivenRun run, const std::string& gpus) {
    constexpr std::int64_t usualNode = 8;
    const Cluster before = clusterOf(run.document);
    GpuList list = parseGpuList(gpus);
    if (!list.nodes && list.cards.size() == 1) {
        Json& count = list.cards.front()["count"];
        const std::int64_t total = list.hasCount ? count.get<std::int64_t>() : before.worldSize();
        list.nodes = total == before.worldSize() ? before.nodes : total % usualNode == 0 ? total / usualNode : 1;
        count = total / *list.nodes;
    }
    run.document = run.document.with(keys::gpus, list.cards).with(keys::nodes, list.nodes.value_or(1));
    return run;
}

Cluster clusterNamed(const std::string& gpus) {
    const Json oneCard{{"gpus", Json::array({{{"memory", "1GiB"}}})}};
    return clusterOf(onGpus({PlanDocument(Json{{"cluster", oneCard}})}, gpus).document);
}

} // namespace headroom
