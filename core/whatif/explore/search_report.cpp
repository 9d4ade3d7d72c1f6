#include "core/whatif/explore/search_report.h"

#include "core/base/format.h"
#include "core/base/spelling.h"
#include "core/prediction/text/headline.h"
#include "core/prediction/text/text_table.h"
#include "core/whatif/advice/edits.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

constexpr std::string_view roughnessNote =
    "Every plan shown was simulated in full. Step times are rough: use them to rank.\n";

std::array<std::pair<const char*, double>, 6> partsOf(const StepTime& time) {
    return {{{"compute", time.compute},
             {"recomputation", time.recomputation},
             {"collectives", time.collectives},
             {"offload", time.offload},
             {"optimizer", time.optimizer},
             {"bubble", time.bubble}}};
}

std::string twoFigures(double value) {
    if (value <= 0)
        return "0";
    const int place = static_cast<int>(std::floor(std::log10(value))) - 1;
    const double rounded = std::round(value / std::pow(10, place)) * std::pow(10, place);
    return place >= 0 ? formatExact(std::llround(rounded)) : fmt::format("{:.{}f}", rounded, -place);
}

std::string candidateParagraph(const std::string& title, const Candidate& candidate) {
    return title + "\n" + wrapText(outcomeText(candidate.outcome) + ".", 3) +
           wrapText(changesText(candidate) + ".", 3) + wrapText(mathematicsText(candidate), 3) +
           wrapText(stepTimeText(candidate.time), 3);
}

Json candidateJson(const Candidate& candidate, const Prices& prices) {
    Json json{{"plan", candidate.document.json()}, {"strategy", candidate.strategy}, {"approach", candidate.approach}};
    json.update(outcomeJson(candidate.outcome));
    Json changes = Json::array();
    for (const Fix& change : candidate.changes)
        changes.push_back(
            {{"action", change.action}, {"cost", change.cost}, {"alters_mathematics", change.altersMathematics}});
    Json seconds{{"total", candidate.time.total()}};
    for (const auto& [name, part] : partsOf(candidate.time))
        seconds[name] = part;
    const std::optional<double> price = priceOf(candidate, prices);
    json.update({{"gpu", candidate.card.preset.empty() ? candidate.card.name : candidate.card.preset},
                 {"gpus", candidate.gpus},
                 {"offloads", candidate.offloads},
                 {"changes", changes},
                 {"alters_mathematics", candidate.altersMathematics()},
                 {"rough_step_seconds", seconds},
                 {candidate.time.tokens > 0 ? "rough_tokens_per_second" : "rough_images_per_second",
                  candidate.time.throughput()},
                 {"price_per_hour", price ? Json(*price) : Json()},
                 {"shortlisted", candidate.isShortlisted}});
    return json;
}

} // namespace

std::string changesText(const Candidate& candidate) {
    return candidate.changes.empty() ? "No change" : joined(candidate.changes).action;
}

std::string mathematicsText(const Candidate& candidate) {
    std::string text;
    for (const Fix& change : candidate.changes)
        if (change.altersMathematics)
            text += " " + change.cost;
    return text.empty() ? "The mathematics stays the same." : "Alters the mathematics." + text;
}

std::string hardwareText(const Candidate& candidate) {
    return formatExact(candidate.gpus) + " × " + candidate.card.name;
}

std::string secondsText(double seconds) {
    return twoFigures(seconds) + " s";
}

std::string throughputText(const StepTime& time) {
    return twoFigures(time.throughput()) + (time.tokens > 0 ? " tokens/s" : " images/s");
}

std::string stepTimeText(const StepTime& time) {
    std::string parts;
    for (const auto& [name, part] : partsOf(time))
        if (const long percent = std::lround(100 * part / time.total()); percent > 0)
            parts += fmt::format("{}{} {}%", parts.empty() ? "" : ", ", name, percent);
    return fmt::format("Roughly {} a step, {}: {}.", secondsText(time.total()), throughputText(time), parts);
}

std::string locksText(const std::vector<Lock>& locks) {
    std::string text;
    for (std::size_t index = 0; index < locks.size(); ++index)
        text += (index == 0 ? "" : index + 1 == locks.size() ? " and " : ", ") + lowerCase(labelOf(locks[index]));
    return text;
}

std::string fittingAnswer(const SearchResult& result) {
    const std::string examined = formatExact(result.examined) + " combinations";
    if (!result.candidates.empty()) {
        const Candidate& best = result.candidates.front();
        return best.outcome.verdict == Verdict::Fits
                   ? fmt::format("The best of {} is {}.", examined,
                                 best.changes.empty() ? "the plan as it is" : best.strategy)
                   : fmt::format("None of {} fits with the safety margin. The best tight one is {}.", examined,
                                 best.strategy);
    }
    std::string text = fmt::format("None of {} fits.", examined);
    if (const std::optional<Candidate>& closest = result.closest) {
        const Outcome& outcome = closest->outcome;
        const bool isHostFuller =
            outcome.hostCapacity && outcome.fullness() > ratio(outcome.peak.total, outcome.capacity);
        text += fmt::format(" The closest, {}, needs {} of {} on {}.", closest->strategy,
                            formatBytes(isHostFuller ? outcome.hostPeak : outcome.peak.total),
                            formatBytes(isHostFuller ? outcome.hostCapacity.value_or(Bytes()) : outcome.capacity),
                            isHostFuller ? "the host" : "a GPU");
    }
    std::vector<std::string> ways;
    for (const SearchResult::Release& release : result.releases)
        ways.push_back(locksText(release.locks));
    return text + (ways.empty() ? " Releasing the locks does not help: it needs more hardware."
                                : " To make it fit, unlock " + listAlternatives(ways) + ".");
}

std::string hardwareAnswer(const std::vector<Candidate>& candidates) {
    if (candidates.empty())
        return "It fits on none of the hardware that was tried. Allow more GPUs or host memory, or release a lock.";
    std::string text;
    for (const bool offloads : {false, true}) {
        const auto least = std::find_if(candidates.begin(), candidates.end(),
                                        [&](const Candidate& each) { return each.offloads == offloads; });
        text += offloads ? "\nWith offload: " : "Without offload: ";
        if (least != candidates.end())
            text += fmt::format("{} and {} of host memory{}, under {}.", hardwareText(*least),
                                formatBytes(least->outcome.hostPeak), least->gpus > 8 ? " in each node" : "",
                                least->strategy);
        else
            text += offloads ? "none that needs fewer GPUs." : "none of the hardware that was tried.";
    }
    return text;
}

std::string fittingText(const SearchResult& result, bool showsAll) {
    std::string text = wrapText(fittingAnswer(result), 0);
    int number = 0;
    for (const Candidate& candidate : result.candidates)
        if (showsAll || candidate.isShortlisted)
            text += candidateParagraph(fmt::format("\n{}. {}", ++number, candidate.strategy), candidate);
    if (result.closest)
        text += candidateParagraph("\nClosest: " + result.closest->strategy, *result.closest);
    for (const auto& [locks, candidate] : result.releases) {
        std::string flags;
        for (const Lock lock : locks)
            flags += fmt::format("--unlock {} ", nameOf(lock));
        text += candidateParagraph(fmt::format("\nWith {}— {}", flags, candidate.strategy), candidate);
    }
    return text + "\n" + std::string(roughnessNote);
}

std::string hardwareSearchText(const SearchResult& result, const Prices& prices, bool showsAll) {
    std::string text = hardwareAnswer(result.candidates) + "\n";
    int number = 0;
    for (const Candidate& candidate : result.candidates) {
        const std::optional<double> price = priceOf(candidate, prices);
        if (showsAll || candidate.isShortlisted)
            text += candidateParagraph(fmt::format("\n{}. {}{}: {}", ++number, hardwareText(candidate),
                                                   price ? fmt::format(", {:.2f} an hour", *price) : "",
                                                   candidate.strategy),
                                       candidate);
    }
    return text + "\n" + std::string(roughnessNote) + hostCaveat + "\n";
}

Json searchJson(const SearchResult& result, const Prices& prices, bool showsAll) {
    Json candidates = Json::array();
    for (const Candidate& candidate : result.candidates)
        if (showsAll || candidate.isShortlisted)
            candidates.push_back(candidateJson(candidate, prices));
    Json releases = Json::array();
    for (const auto& [locks, candidate] : result.releases) {
        Json names = Json::array();
        for (const Lock lock : locks)
            names.push_back(nameOf(lock));
        releases.push_back({{"locks", names}, {"candidate", candidateJson(candidate, prices)}});
    }
    return {{"examined", result.examined},
            {"candidates", candidates},
            {"closest", result.closest ? candidateJson(*result.closest, prices) : Json()},
            {"releases", releases}};
}

} // namespace headroom
