#include "core/predict/assemble.h"

#include "core/base/format.h"
#include "core/plan/strategy/device_map_options.h"
#include "core/predict/confidence_of.h"

#include <algorithm>
#include <fmt/core.h>

namespace headroom {
namespace {

void addFindings(std::vector<Finding>& all, const std::vector<Finding>& more) {
    for (const Finding& finding : more) {
        const auto same = std::find_if(all.begin(), all.end(), [&](const Finding& other) {
            return other.id == finding.id && other.message == finding.message;
        });
        if (same == all.end()) {
            all.push_back(finding);
            continue;
        }
        same->bytes = std::max(same->bytes, finding.bytes);
        same->severity = std::max(same->severity, finding.severity);
    }
}

/// A host or drive of unknown size is taken to hold this much, as nearly every training machine does.
constexpr Bytes modestNeed = 32 * GiB;

void noteUnknownCapacities(Prediction& prediction) {
    Bytes ram;
    Bytes nvme;
    for (const HostPrediction& host : prediction.hosts) {
        ram = std::max(ram, host.capacity ? Bytes() : host.peak);
        nvme = std::max(nvme, host.nvmeCapacity ? Bytes() : host.nvme);
    }
    if (ram > modestNeed) {
        prediction.confidence.unchecked.push_back({"host", fmt::format("the host needs {}", formatBytes(ram))});
        prediction.findings.push_back(
            {"host_unchecked", Severity::Warning,
             fmt::format("The host needs {} of RAM, and its size is not known. To check it, set the host memory: "
                         "--host-memory, or cluster.host_memory in the plan.",
                         formatBytes(ram)),
             ram});
    }
    if (nvme > modestNeed) {
        prediction.confidence.unchecked.push_back({"NVMe", fmt::format("offload needs {} on NVMe", formatBytes(nvme))});
        prediction.findings.push_back(
            {"nvme_unchecked", Severity::Warning,
             fmt::format("Offload needs {} on NVMe, and the free space is not known. To check it, set cluster.nvme.",
                         formatBytes(nvme)),
             nvme});
    }
}

} // namespace

Prediction assemble(const Plan& plan, const std::vector<ProcessRun>& runs) {
    Prediction prediction;
    prediction.parameters = plan.model->parameterCount();
    prediction.trainableParameters = plan.model->trainableCount();
    addFindings(prediction.findings, plan.findings);
    for (const ProcessRun& run : runs)
        addFindings(prediction.findings, run.findings);
    prediction.confidence = confidenceOf(plan, prediction.findings);
    prediction.devices = predictDevices(plan, runs, prediction.confidence);
    prediction.hosts = predictHosts(plan, runs);
    for (const DevicePrediction& device : prediction.devices)
        prediction.verdict = std::max(prediction.verdict, device.verdict);
    for (const HostPrediction& host : prediction.hosts)
        prediction.verdict = std::max(prediction.verdict, host.verdict.value_or(Verdict::Fits));

    for (const Finding& finding : prediction.findings)
        if (finding.stopsTheRun)
            prediction.verdict = Verdict::DoesNotFit;
    if (prediction.verdict != Verdict::DoesNotFit)
        noteUnknownCapacities(prediction);
    if (const auto* map = plan.strategy->as<DeviceMapOptions>())
        for (const ModuleId block : plan.model->blocks)
            prediction.layerDevices.push_back(nameOf(deviceOf(*plan.model, map->placement, block)));
    return prediction;
}

} // namespace headroom
