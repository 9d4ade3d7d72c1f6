#include "core/whatif/explore/searcher.h"

#include "core/base/error.h"
#include "core/prediction/device_replay.h"
#include "core/prediction/predict_trace.h"
#include "core/prediction/verdict.h"
#include "core/whatif/advice/edits.h"
#include "core/whatif/explore/sweep.h"
#include "core/whatif/explore/workers.h"

#include <algorithm>
#include <climits>

namespace headroom {

namespace {

Bytes usablePartOf(Bytes capacity, Verdict worst) {
    return worst == Verdict::Fits ? capacity - safetyMargin(capacity) : capacity;
}

/// One replay of one class of ranks settles most failures, where a whole prediction takes several of each.
bool runsOutOfRoom(const Plan& plan, const ProcessTrace& run, Verdict worst) {
    const Gpu& gpu = plan.cluster.gpuOf(run.ranks.front());
    const DeviceSetting setting{run.ledger, Place::onGpu(), plan.allocator, gpu.capacity,
                                overheadOn(gpu, run.communicatorSizes)};
    // A run that only fragmentation stops is still tight if the margin added to the card would see it through.
    const Bytes margin = safetyMargin(gpu.capacity);
    return replayDevice(setting, setting.limit() + (worst == Verdict::Fits ? -margin : margin))
        .firstFailure.has_value();
}

} // namespace

LeastNeed roomFor(const Cluster& cluster, Verdict worst) {
    LeastNeed room{.host = cluster.hostMemory ? usablePartOf(*cluster.hostMemory, worst) : Bytes(INT64_MAX)};
    for (const Gpu& gpu : cluster.gpus)
        room.gpu = std::max(room.gpu, usablePartOf(gpu.capacity, worst));
    return room;
}

std::vector<Combination> Searcher::combinationsOf(std::span<const Arrangement> arrangements, const Locks& locks) {
    std::vector<Combination> combinations;
    for (const Arrangement& arrangement : arrangements)
        addCombinations(combinations, arrangement, origin_, locks, options_.links);
    std::stable_sort(combinations.begin(), combinations.end(),
                     [](const Combination& a, const Combination& b) { return a.standing < b.standing; });
    examined_ += std::ssize(combinations);
    return combinations;
}

std::optional<Candidate> Searcher::firstThatFits(std::span<const Combination> combinations, Verdict worst) {
    return advance(combinations, worst, INT_MAX);
}

std::optional<Candidate> Searcher::advance(std::span<const Combination>& combinations, Verdict worst, int mostMisses) {
    std::unordered_map<const Arrangement*, MemoryBounds::Keys> allKeys;
    std::optional<Candidate> first;
    for (int misses = 0; !combinations.empty() && !observer_.cancelled(); combinations = combinations.subspan(1)) {
        const Combination& combination = combinations.front();
        const MemoryBounds::Keys* keys = nullptr;
        if (!options_.isExhaustive) {
            if (first || misses == mostMisses)
                break;
            keys = &allKeys.try_emplace(combination.arrangement, *combination.arrangement).first->second;
            const LeastNeed room = roomFor(combination.arrangement->plan.cluster, worst);
            const LeastNeed need = bounds_.leastNeedOf(combination, *keys, room);
            if (need.gpu > room.gpu || need.host > room.host)
                continue;
        }
        std::optional<Candidate> candidate = simulated(combination, keys, worst);
        if (!first && candidate && candidate->outcome.verdict <= worst)
            first = std::move(candidate);
        else
            ++misses;
    }
    return first;
}

std::optional<Candidate> Searcher::firstThatFits(const Ladder& ladder, const Locks& locks, Verdict worst) {
    for (const Premise& premise : ladder) {
        if (observer_.cancelled())
            break;
        const std::vector<Arrangement> arrangements = arrangementsOf(origin_, premise, locks);
        if (std::optional<Candidate> found = firstThatFits(combinationsOf(arrangements, locks), worst))
            return found;
    }
    return {};
}

std::optional<Candidate> Searcher::simulated(const Combination& combination) {
    return simulated(combination, nullptr, Verdict::DoesNotFit);
}

std::optional<Candidate> Searcher::simulated(const Combination& combination, const MemoryBounds::Keys* keys,
                                             Verdict worst) {
    std::vector<Fix> changes = combination.changes(origin_);
    try {
        const PlanDocument document = applied(origin_.document, editsOf(changes));
        const Plan plan = document.resolve();
        if (obstacleOf(plan) != nullptr)
            return {};
        const SimulationPermit permit(plan);
        bool hasFailed = false;
        const Trace trace = simulateWhile(plan, [&](const Trace& played) {
            hasFailed =
                keys != nullptr && played.processes.size() == 1 && runsOutOfRoom(plan, played.processes.front(), worst);
            return !hasFailed;
        });
        ++simulated_;
        if (keys != nullptr)
            bounds_.learn(combination, *keys, plan, trace);
        if (hasFailed)
            return {};
        const Prediction prediction = predictFrom(trace);
        std::erase_if(changes, [](const Fix& change) { return change.action.empty(); });
        // What changes only the start-up is the least telling, so it is listed last.
        std::stable_partition(changes.begin(), changes.end(), [](const Fix& change) {
            return change.edits.size() != 1 || change.edits.front().key != keys::loadType;
        });
        return Candidate{.document = document,
                         .changes = std::move(changes),
                         .outcome = outcomeOf(prediction),
                         .time = stepTimeOf(plan, options_.links),
                         .strategy = plan.strategy->summary(),
                         .approach = combination.arrangement->approach(),
                         .card = plan.cluster.gpus.front(),
                         .gpus = plan.cluster.worldSize(),
                         .offloads = combination.offloads(),
                         .concessions = combination.standing.concessions,
                         .cost = combination.standing.cost};
    } catch (const InputError&) {
        return {};
    }
}

std::vector<Candidate>
Searcher::runTasks(std::size_t count, const std::function<std::vector<Candidate>(std::size_t)>& task, bool announces) {
    if (count == 0)
        return {};
    std::vector<std::vector<Candidate>> byTask(count);
    std::mutex mutex;
    int done = 0;
    observer_.onProgress(0, static_cast<int>(count));
    const auto runOne = [&](std::size_t index) {
        byTask[index] = task(index);
        const std::lock_guard lock(mutex);
        for (const Candidate& candidate : byTask[index])
            if (announces)
                observer_.onCandidate(candidate);
        observer_.onProgress(++done, static_cast<int>(count));
    };
    runOnAllCores(count, runOne, observer_.cancelled, options_.mostThreads);
    std::vector<Candidate> all;
    for (std::vector<Candidate>& candidates : byTask)
        std::move(candidates.begin(), candidates.end(), std::back_inserter(all));
    return all;
}

void Searcher::noteCountsIn(SearchResult& result) const {
    result.examined = examined_;
    result.simulated = simulated_;
}

} // namespace headroom
