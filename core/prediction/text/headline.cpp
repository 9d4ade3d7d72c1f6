#include "core/prediction/text/headline.h"

#include "core/base/format.h"
#include "core/prediction/verdict.h"

#include <fmt/core.h>

namespace headroom {
namespace {

/// "0, 2 and 4–6". Long irregular lists end with a count.
std::string formatRuns(const std::vector<int>& numbers) {
    constexpr std::size_t mostRuns = 4;
    std::vector<std::string> runs;
    std::size_t first = 0;
    while (first < numbers.size() && runs.size() < mostRuns) {
        std::size_t last = first;
        while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1)
            ++last;
        runs.push_back(last == first ? std::to_string(numbers[first])
                                     : fmt::format("{}–{}", numbers[first], numbers[last]));
        first = last + 1;
    }
    if (first < numbers.size())
        runs.push_back(fmt::format("{} more", numbers.size() - first));
    std::string text;
    for (std::size_t index = 0; index < runs.size(); ++index)
        text += (index == 0 ? "" : index + 1 == runs.size() ? " and " : ", ") + runs[index];
    return text;
}

/// The device or host that a headline could be about.
struct Subject {
    Verdict verdict = Verdict::Fits;
    double fullness = 0;
    std::string clause;
};

std::string needs(const std::string& who, std::size_t count, Bytes need, Bytes capacity) {
    return fmt::format("{} {} {} of {}", who, count == 1 ? "needs" : "each need", formatBytes(need),
                       formatBytes(capacity));
}

Subject subjectOf(const DevicePrediction& device) {
    const std::size_t count = device.ranks.size();
    const bool fillsWithCache = fitsByGivingBackCache(device.verdict, device.peak.total, device.capacity);
    return {device.verdict, ratio(device.peak.total, device.capacity),
            fillsWithCache
                ? fmt::format("{} {} {} of {} {}, and spare cache takes that to {}", labelOf(device),
                              count == 1 ? "uses" : "each use", formatBytes(device.inUse()),
                              formatBytes(device.capacity), during(device.peakPhase), formatBytes(device.peak.total))
                : fmt::format("{} {}", needs(labelOf(device), count, device.peak.total, device.capacity),
                              during(device.peakPhase))};
}

Subject subjectOf(const HostPrediction& host, Verdict verdict) {
    const std::string who = host.nodes == std::vector{0} ? "the host" : "h" + labelOf(host).substr(1);
    const double ramShare = host.capacity ? ratio(host.peak, *host.capacity) : 0;
    const double nvmeShare = host.nvmeCapacity ? ratio(host.nvme, *host.nvmeCapacity) : 0;
    if (nvmeShare > ramShare)
        return {verdict, nvmeShare, needs(who, host.nodes.size(), host.nvme, *host.nvmeCapacity) + " on NVMe"};
    return {verdict, ramShare,
            fmt::format("{} {}", needs(who, host.nodes.size(), host.peak, host.capacity.value_or(Bytes())),
                        during(host.peakPhase))};
}

} // namespace

std::string headline(const Prediction& prediction) {
    Subject worst;
    const auto consider = [&](Subject subject) {
        if (worst.clause.empty() ||
            std::pair(subject.verdict, subject.fullness) > std::pair(worst.verdict, worst.fullness))
            worst = std::move(subject);
    };
    for (const DevicePrediction& device : prediction.devices)
        consider(subjectOf(device));
    // When everything fits, people want to hear about the GPUs.
    for (const HostPrediction& host : prediction.hosts)
        if (host.verdict && *host.verdict != Verdict::Fits)
            consider(subjectOf(host, *host.verdict));
    for (const Finding& finding : prediction.findings)
        if (finding.stopsTheRun && worst.verdict != Verdict::DoesNotFit)
            worst.clause = finding.message;
    for (const Unchecked& each : prediction.confidence.unchecked)
        worst.clause += "; " + each.cause;
    return fmt::format("{}: {}", verdictText(prediction), worst.clause);
}

std::string uncheckedSubjects(const Prediction& prediction) {
    std::string subjects;
    for (const Unchecked& each : prediction.confidence.unchecked)
        subjects += (subjects.empty()                                   ? ""
                     : &each == &prediction.confidence.unchecked.back() ? " and "
                                                                        : ", ") +
                    each.subject;
    return subjects;
}

std::string verdictText(Verdict verdict, std::string_view unchecked) {
    return unchecked.empty() ? std::string(labelOf(verdict))
                             : fmt::format("{}, {} not checked", labelOf(verdict), unchecked);
}

std::string verdictText(const Prediction& prediction) {
    return verdictText(prediction.verdict, uncheckedSubjects(prediction));
}

std::string_view labelOf(TraceSource source) {
    constexpr std::string_view labels[] = {"Simulation", "Dry run", "Memory snapshot"};
    return labels[static_cast<int>(source)];
}

std::string labelOf(const DevicePrediction& device) {
    std::vector<int> numbers;
    numbers.reserve(device.ranks.size());
    for (const Rank rank : device.ranks)
        numbers.push_back(indexOf(rank));
    return (numbers.size() == 1 ? "GPU " : "GPUs ") + formatRuns(numbers) +
           (device.stage ? fmt::format(" (stage {})", *device.stage) : "");
}

std::string labelOf(const HostPrediction& host) {
    return (host.nodes.size() == 1 ? "Host " : "Hosts ") + formatRuns(host.nodes);
}

std::string outcomeOf(const Fix& fix) {
    constexpr const char* verdicts[] = {"and the plan fits", "and the plan is tight",
                                        "but the plan still does not fit"};
    return fmt::format("The {}peak goes from {} to {}, {}{}.", fix.isForHost ? "host's " : "",
                       formatBytes(fix.peakBefore), formatBytes(fix.peakAfter),
                       verdicts[static_cast<int>(fix.verdictAfter)],
                       fix.uncheckedAfter.empty() ? "" : fmt::format(" ({} not checked)", fix.uncheckedAfter));
}

std::string howSure(const Prediction& prediction, const DevicePrediction& device) {
    if (device.lowestTotal == device.highestTotal)
        return prediction.confidence.summary;
    return fmt::format("Likely range for {}: {} to {}. {}", labelOf(device), formatBytes(device.lowestTotal),
                       formatBytes(device.highestTotal), prediction.confidence.summary);
}

std::string peakMarkText(Bytes marked, Bytes peak) {
    return formatBytes(marked) == formatBytes(peak) ? "Peak " + formatBytes(peak) : "Most in use";
}

} // namespace headroom
