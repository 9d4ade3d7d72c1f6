#include "core/recording/dry_run/played_ranks.h"

#include "core/base/json_reader.h"
#include "core/base/json_text.h"
#include "core/base/resources.h"
#include "core/trace/trace_file.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {
namespace {

struct HostPeaks {
    Bytes inSteps;
    Bytes overall;
};

HostPeaks hostPeaksOf(const Ledger& ledger) {
    HostPeaks peaks;
    Bytes level;
    bool hasSaved = false; // what a save gathers may outlive it
    for (const LedgerEvent& event : ledger.events()) {
        if (event.allocation != AllocationId::None && ledger[event.allocation].place.memory != Memory::Gpu)
            level += isRelease(event) ? -ledger[event.allocation].bytes : ledger[event.allocation].bytes;
        peaks.overall = std::max(peaks.overall, level);
        hasSaved = hasSaved || event.phase == Phase::Save;
        if (!hasSaved && event.phase >= Phase::FirstStep && event.phase <= Phase::Optimizer)
            peaks.inSteps = std::max(peaks.inSteps, level);
    }
    return peaks;
}

/// Pipelines number their ranks stage by stage. Otherwise a second rank is played only to stand for those that are
/// not the first of their node.
std::size_t standInFor(int rank, const std::vector<PlayedRank>& played, bool isPipeline, int gpusPerNode) {
    if (!isPipeline)
        return rank % gpusPerNode == 0 ? 0 : played.size() - 1;
    const auto after = std::ranges::upper_bound(played, static_cast<Rank>(rank), {}, &PlayedRank::rank);
    return after == played.begin() ? 0 : after - played.begin() - 1;
}

void addRemarksOf(const Trace& part, Trace& whole) {
    for (const Finding& finding : part.findings)
        if (std::ranges::count(whole.findings, finding.message, &Finding::message) == 0)
            whole.findings.push_back(finding);
    for (const Unchecked& each : part.confidence.unchecked)
        if (std::ranges::count(whole.confidence.unchecked, each.subject, &Unchecked::subject) == 0)
            whole.confidence.unchecked.push_back(each);
}

std::string summaryOf(const std::vector<PlayedRank>& played) {
    std::vector<int> ranks;
    ranks.reserve(played.size());
    for (const PlayedRank& each : played)
        ranks.push_back(indexOf(each.rank));
    const PlayedRank& first = played.front();
    return fmt::format("The command itself ran on null GPUs with PyTorch {}, for {} step{}{}.", first.pytorch,
                       first.steps, first.steps == 1 ? "" : "s",
                       first.world == 1 ? ""
                                        : fmt::format(", as rank{} {} of {}", ranks.size() == 1 ? "" : "s",
                                                      fmt::join(ranks, ", "), first.world));
}

} // namespace

PlayedRank PlayedRank::from(Json message, const Cluster& hardware) {
    const JsonValue given(&message, {});
    PlayedRank played{.world = static_cast<int>(given["world"].integer({1, hardware.worldSize()})),
                      .steps = static_cast<int>(given["steps"].integer({0, INT32_MAX})),
                      .pytorch = given["pytorch"].text(),
                      .peakReserved = Bytes(given["peak_reserved_bytes"].integer({0, INT64_MAX}))};
    played.rank = static_cast<Rank>(given["rank"].integer({0, played.world - 1}));

    // The message has the parts of a trace file that only the process knows, and is checked as one.
    const Json range = parseJson(resourceText("dry-run-range.json"));
    Json file = parseJson(traceText({.source = TraceSource::DryRun,
                                     .hardware = hardware,
                                     .confidence = {Evidence::DryRuns, range.at("below"), range.at("above")}}));
    for (const char* key : {"parameters", "trainable_parameters", "findings"})
        file[key] = std::move(message[key]);
    file["confidence"]["unchecked"] = std::move(message["unchecked"]);
    message["process"]["ranks"] = Json::array({Json::array({0, 0})});
    file["processes"].push_back(std::move(message["process"]));
    played.trace = traceFromJson(file);
    return played;
}

bool PlayedRank::hostPeaksOutsideSteps() const {
    const HostPeaks peaks = hostPeaksOf(*trace.processes.front().ledger);
    return peaks.overall > peaks.inSteps + GiB;
}

Bytes PlayedRank::hostPeak() const {
    return hostPeaksOf(*trace.processes.front().ledger).overall;
}

Trace traceOf(const std::vector<PlayedRank>& played, bool isPipeline) {
    Trace whole = played.front().trace;
    whole.confidence.summary = summaryOf(played);
    whole.processes.clear();
    for (const PlayedRank& each : played) {
        ProcessTrace& process = whole.processes.emplace_back(each.trace.processes.front());
        process.ranks.clear();
        if (isPipeline)
            process.stage = static_cast<int>(whole.processes.size()) - 1;
        addRemarksOf(each.trace, whole);
    }
    if (isPipeline) // each stage has seen only its own layers
        whole.parameters = whole.trainableParameters = Elements();
    const int world = played.front().world;
    for (int rank = 0; rank < world; ++rank)
        whole.processes[standInFor(rank, played, isPipeline, whole.hardware.gpusPerNode())].ranks.push_back(
            static_cast<Rank>(rank));
    std::erase_if(whole.processes, [](const ProcessTrace& process) { return process.ranks.empty(); });

    if (const int used = world * whole.processes.front().gpuCount; used < whole.hardware.worldSize())
        whole.findings.push_back({"idle_gpus", Severity::Warning,
                                  fmt::format("The command uses {} of the {} GPUs. Its launcher's options decide how "
                                              "many processes and nodes there are.",
                                              used, whole.hardware.worldSize())});
    return whole;
}

} // namespace headroom
