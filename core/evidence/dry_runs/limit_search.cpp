#include "core/evidence/dry_runs/limit_search.h"

#include "core/base/error.h"
#include "core/base/format.h"
#include "core/base/spelling.h"
#include "core/evidence/dry_runs/dry_run.h"
#include "core/prediction/predict_trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <regex>
#include <utility>

namespace headroom {
namespace {

/// Not ${name}, JSON, or a field of an f-string.
const std::regex& placeholderPattern() {
    static const std::regex pattern(R"((^|[\s=])(\{[a-z_]{1,40}\})(?=\s|$))");
    return pattern;
}

LimitTrial trialOf(const Prediction& prediction) {
    LimitTrial trial{prediction.verdict};
    for (const DevicePrediction& device : prediction.devices)
        trial.fullness = std::max(trial.fullness, ratio(device.inUse(), device.capacity));
    for (const HostPrediction& host : prediction.hosts)
        if (host.capacity && host.verdict != Verdict::Fits)
            trial.fullness = std::max(trial.fullness, ratio(host.peak, *host.capacity));
    return trial;
}

struct TriedValue {
    std::int64_t steps = 0;
    double fullness = 0;
};

/// Memory is linear in a batch, and at most quadratic in a length. So three trials give the whole curve.
double fullnessAt(std::int64_t steps, const std::vector<TriedValue>& through) {
    double sum = 0;
    for (const TriedValue& one : through) {
        double term = one.fullness;
        for (const TriedValue& other : through)
            if (other.steps != one.steps)
                term *= static_cast<double>(steps - other.steps) / static_cast<double>(one.steps - other.steps);
        sum += term;
    }
    return sum;
}

/// The last value from `low` to `high` that is expected to be no fuller than `wanted`; else `low`.
std::int64_t aim(std::vector<TriedValue> trials, double wanted, std::int64_t low, std::int64_t high) {
    std::ranges::sort(trials, {}, [&](const TriedValue& each) { return std::abs(each.fullness - wanted); });
    trials.resize(std::min<std::size_t>(trials.size(), 3));
    while (low < high) {
        const std::int64_t middle = low + (high - low + 1) / 2;
        if (fullnessAt(middle, trials) <= wanted)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

} // namespace

PlaceholderRange PlaceholderRange::parse(const std::string& text) {
    std::smatch parts;
    PlaceholderRange range;
    const bool isWellFormed = std::regex_match(text, parts, std::regex(R"((\d{1,9}):(\d{1,9})(?::(\d{1,9}))?)"));
    if (isWellFormed)
        range = {std::stoll(parts[1]), std::stoll(parts[2]), parts[3].matched ? std::stoll(parts[3]) : 1};
    if (!isWellFormed || range.lowest < 1 || range.step < 1 || roundUp(range.lowest, range.step) > range.highest)
        throw InputError("--range", "must be LOW:HIGH or LOW:HIGH:STEP, such as 512:32768:256, and hold a value");
    return range;
}

std::string placeholderIn(const std::vector<std::string>& command) {
    std::string found;
    for (const std::string& word : command) {
        for (std::sregex_iterator match(word.begin(), word.end(), placeholderPattern()), end; match != end; ++match) {
            if (!found.empty() && found != (*match)[2])
                throw InputError(
                    {}, fmt::format("the command has both {} and {}; give one a value", found, (*match)[2].str()));
            found = (*match)[2];
        }
    }
    return found;
}

std::optional<std::int64_t> largestFitting(const PlaceholderRange& range,
                                           const std::function<LimitTrial(std::int64_t)>& tryValue) {
    constexpr double mostLostToCache = 0.12; // with the safety margin; only the number of runs depends on it
    constexpr std::size_t mostAimed = 7;
    const std::int64_t last = range.highest / range.step;
    std::vector<TriedValue> trials;
    std::optional<TriedValue> fitting;
    std::optional<TriedValue> failing;
    for (std::int64_t next = roundUp(range.lowest, range.step) / range.step;;) {
        const LimitTrial trial = tryValue(next * range.step);
        (trial.verdict == Verdict::Fits ? fitting : failing) = trials.emplace_back(TriedValue{next, trial.fullness});
        if (!fitting)
            return std::nullopt;
        const std::int64_t finest = std::max<std::int64_t>(1, fitting->steps / 50);
        if (fitting->steps == last || (failing && failing->steps <= fitting->steps + finest))
            return fitting->steps * range.step;

        const std::int64_t low = std::min(last, fitting->steps + finest);
        const std::int64_t high = failing ? std::max(low, failing->steps - finest)
                                          : std::min(last, fitting->steps * (trials.size() == 1 ? 4 : 64));
        const double tooFull = std::min(failing ? failing->fullness : 1, 1.0);
        const double wanted = (std::max(fitting->fullness, tooFull - mostLostToCache) + tooFull) / 2;
        next = trials.size() > mostAimed ? low + (high - low) / 2 : aim(trials, wanted, low, high);
    }
}

Trace dryRunToLimit(const DryRunJob& job, const PlaceholderRange& range, const DryRunListener& listener) {
    const std::string placeholder = placeholderIn(job.command);
    if (placeholder.empty())
        return dryRun(job, listener);
    const std::string name = placeholder.substr(1, placeholder.size() - 2);
    std::optional<Trace> kept;
    std::map<std::int64_t, std::string> outcomes;
    const auto best = largestFitting(range, [&](std::int64_t value) {
        DryRunJob trial = job;
        for (std::string& word : trial.command)
            word = std::regex_replace(word, placeholderPattern(), "$01" + std::to_string(value));
        DryRunListener named = listener;
        if (listener.progress)
            named.progress = [&](const std::string& text) {
                listener.progress(fmt::format("{} {}: {}", name, value, text));
            };
        Trace trace;
        try {
            trace = dryRun(trial, named);
        } catch (const InputError& error) {
            throw InputError(error.key(),
                             fmt::format("with {} for {}, {} --range sets the values that are tried.", value,
                                         placeholder, error.cause()),
                             error.file());
        }
        const Prediction prediction = predictFrom(trace);
        outcomes[value] = fmt::format("{} ({}, {})", value, lowerCase(labelOf(prediction.verdict)),
                                      formatBytes(fullestDevice(prediction).peak.total));
        if (!kept || prediction.verdict == Verdict::Fits)
            kept = std::move(trace);
        return trialOf(prediction);
    });

    std::vector<std::string> tried;
    tried.reserve(outcomes.size());
    for (const auto& [value, outcome] : outcomes)
        tried.push_back(outcome);
    const std::string answer =
        best ? fmt::format("The largest {} that fits is {}, and these are its figures.", name, *best)
             : fmt::format("Not even the lowest {} fits with room to spare.", name);
    kept->findings.insert(kept->findings.begin(),
                          {"limit", Severity::Note, fmt::format("{} Tried: {}.", answer, fmt::join(tried, ", "))});
    return std::move(*kept);
}

} // namespace headroom
