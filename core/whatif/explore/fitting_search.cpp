#include "core/whatif/explore/searcher.h"

#include <algorithm>
#include <set>

namespace headroom {
namespace {

std::vector<Candidate> noneOrOne(std::optional<Candidate> candidate) {
    std::vector<Candidate> list;
    if (candidate)
        list.push_back(std::move(*candidate));
    return list;
}

/// Two ways to save that can also cost: offloaded activations fill the host, and accumulation keeps the gradients.
struct Thrift {
    bool offloadsActivations = false;
    bool accumulates = true;
};

/// The one that looks to need the least memory on a GPU. There must be one.
const Combination& thriftiestOf(std::span<const Combination> combinations, Thrift way) {
    std::map<const Arrangement*, Bytes> states;
    for (const Combination& each : combinations)
        if (!states.contains(each.arrangement))
            states[each.arrangement] = countedStateOf(each.arrangement->plan, each.arrangement->sharing);
    const auto thrift = [&](const Combination& c) {
        const Parallelism& p = c.arrangement->plan.strategy->parallelism;
        return std::tuple(c.offloadsActivations == way.offloadsActivations, way.accumulates || c.accumulation == 1,
                          -states[c.arrangement], p.tensor * p.context, c.arrangement->changes.size(), -c.microBatch,
                          c.checkpointing == Checkpointing::Full, c.checkpointsEveryLayer,
                          c.attention != AttentionKind::Eager, c.loss, c.expandsSegments);
    };
    return *std::max_element(combinations.begin(), combinations.end(),
                             [&](const auto& a, const auto& b) { return thrift(a) < thrift(b); });
}

class FittingSearch {
public:
    FittingSearch(const PlanDocument& document, const SearchOptions& options, const SearchObserver& observer)
        : origin_(document), locks_(options.locks), observer_(observer), searcher_(origin_, options, observer),
          premise_(onOwnHardware(origin_)), arrangements_(arrangementsOf(origin_, premise_, locks_)) {
        std::map<std::string, std::size_t> numbers;
        std::vector<std::size_t> familyOf;
        for (const Arrangement& arrangement : arrangements_)
            familyOf.push_back(
                numbers.try_emplace(arrangement.plan.strategy->kind() + arrangement.approach(), numbers.size())
                    .first->second);
        families_.resize(numbers.size());
        for (const Combination& combination : searcher_.combinationsOf(arrangements_, locks_))
            families_[familyOf[combination.arrangement - arrangements_.data()]].push_back(combination);
        std::erase_if(families_, [](const auto& family) { return family.empty(); });
    }

    SearchResult run() {
        SearchResult result{.candidates = candidates(Verdict::Fits)};
        searcher_.noteCountsIn(result);
        if (result.candidates.empty())
            result.candidates = candidates(Verdict::Tight);
        rankCandidates(result.candidates);
        if (result.candidates.empty() && !observer_.cancelled()) {
            result.closest = closest();
            result.releases = releases();
        }
        return result;
    }

private:
    [[nodiscard]] Ladder onOwnCards(Ladder ladder) const {
        for (Premise& rung : ladder)
            rung = premise_.with(rung);
        return ladder;
    }

    /// A family that lies on the edge can miss hundreds of times, through fragmentation that no bound foresees. So each
    /// gets a few misses, and goes on only while it could still hold the best plan of all.
    std::vector<Candidate> bestOfFamilies(Verdict worst) {
        constexpr int patience = 8;
        std::vector<std::span<const Combination>> untried(families_.begin(), families_.end());
        std::vector<Candidate> found = searcher_.runTasks(families_.size(), [&](std::size_t family) {
            std::optional<Candidate> best = searcher_.advance(untried[family], worst, patience);
            if (best)
                untried[family] = {};
            return noneOrOne(std::move(best));
        });
        std::erase_if(untried, [](const auto& rest) { return rest.empty(); });
        const auto couldWin = [&](const Combination& combination) {
            return std::all_of(found.begin(), found.end(), [&](const Candidate& rival) {
                return combination.standing <=
                       Combination::Standing{rival.concessions, rival.altersMathematics(), rival.cost};
            });
        };
        const std::vector<Candidate> later = searcher_.runTasks(untried.size(), [&](std::size_t family) {
            const std::span<const Combination> rest = untried[family];
            std::optional<Candidate> best = searcher_.firstThatFits(
                {rest.begin(), std::partition_point(rest.begin(), rest.end(), couldWin)}, worst);
            return noneOrOne(best ? std::move(best) : searcher_.firstThatFits({&thriftiestOf(rest, {}), 1}, worst));
        });
        found.insert(found.end(), later.begin(), later.end());
        return found;
    }

    std::vector<Candidate> candidates(Verdict worst) {
        std::vector<Candidate> found = bestOfFamilies(worst);
        const std::vector<Ladder> ladders = laddersOf(origin_, locks_);
        const std::vector<Candidate> conceding = searcher_.runTasks(ladders.size(), [&](std::size_t ladder) {
            return noneOrOne(searcher_.firstThatFits(onOwnCards(ladders[ladder]), locks_, worst));
        });
        found.insert(found.end(), conceding.begin(), conceding.end());
        return found.empty() ? noneOrOne(searcher_.firstThatFits(onOwnCards(combinedLadder(ladders)), locks_, worst))
                             : found;
    }

    /// Each family's thriftiest combinations are simulated.
    std::optional<Candidate> closest() {
        const auto simulateOne = [&](std::size_t task) {
            return noneOrOne(searcher_.simulated(thriftiestOf(families_[task / 4], {task % 2 == 1, task % 4 < 2})));
        };
        const std::vector<Candidate> thriftiest = searcher_.runTasks(4 * families_.size(), simulateOne, false);
        const auto best =
            std::min_element(thriftiest.begin(), thriftiest.end(), [](const Candidate& a, const Candidate& b) {
                return a.outcome.fullness() < b.outcome.fullness();
            });
        return best != thriftiest.end() ? std::optional(*best) : std::nullopt;
    }

    std::optional<Candidate> withReleased(const std::vector<Lock>& released) {
        Locks locks = locks_;
        for (const Lock lock : released)
            locks = locks.with(lock, false);
        const std::vector<Ladder> ladders = laddersOf(origin_, locks);
        Ladder rungs(std::all_of(released.begin(), released.end(), guardsMathematics) ? 0 : 1);
        for (const Ladder& ladder : ladders)
            if (released.size() == 1)
                rungs.insert(rungs.end(), ladder.begin(), ladder.end());
        const Ladder combined = combinedLadder(ladders);
        rungs.insert(rungs.end(), combined.begin(), combined.end());
        return searcher_.firstThatFits(onOwnCards(rungs), locks, Verdict::Fits);
    }

    /// Each single lock that is enough, those that keep the mathematics first; failing that, the fewest together.
    std::vector<SearchResult::Release> releases() {
        std::vector<Lock> held;
        std::copy_if(allLocks.rbegin(), allLocks.rend(), std::back_inserter(held),
                     [&](Lock lock) { return locks_.holds(lock); });
        std::vector<std::optional<Candidate>> outcomes(held.size());
        searcher_.runTasks(held.size(), [&](std::size_t task) {
            outcomes[task] = withReleased({held[task]});
            return std::vector<Candidate>();
        });
        std::vector<SearchResult::Release> found;
        for (std::size_t index = 0; index < held.size(); ++index)
            if (std::optional<Candidate>& outcome = outcomes[index])
                found.push_back({{held[index]}, std::move(*outcome)});
        std::optional<Candidate> together = found.empty() && held.size() > 1 ? withReleased(held) : std::nullopt;
        if (!together)
            return found;
        for (std::size_t index = held.size(); index-- > 0 && held.size() > 2;) {
            std::vector<Lock> fewer = held;
            fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(index));
            if (std::optional<Candidate> enough = withReleased(fewer)) {
                held = std::move(fewer);
                together = std::move(enough);
            }
        }
        return {{held, std::move(*together)}};
    }

    StartingPlan origin_;
    Locks locks_;
    const SearchObserver& observer_;
    Searcher searcher_;
    Premise premise_;
    std::vector<Arrangement> arrangements_;
    std::vector<std::vector<Combination>> families_; ///< of one framework and approach, best first
};

} // namespace

bool Candidate::altersMathematics() const {
    return std::any_of(changes.begin(), changes.end(), [](const Fix& change) { return change.altersMathematics; });
}

void rankCandidates(std::vector<Candidate>& candidates) {
    const auto standing = [](const Candidate& each) {
        return std::tuple(each.concessions, each.altersMathematics(), each.cost, each.strategy);
    };
    std::stable_sort(candidates.begin(), candidates.end(),
                     [&](const Candidate& a, const Candidate& b) { return standing(a) < standing(b); });
    const auto fewest =
        std::min_element(candidates.begin(), candidates.end(), [](const Candidate& a, const Candidate& b) {
            return std::pair(a.concessions, a.changes.size()) < std::pair(b.concessions, b.changes.size());
        });
    constexpr std::size_t mostApproaches = 5;
    std::set<std::string> approaches;
    for (Candidate& candidate : candidates) {
        const bool isNewApproach = approaches.size() < mostApproaches && approaches.insert(candidate.approach).second;
        candidate.isShortlisted = isNewApproach || candidate.concessions > 0 || &candidate == &*fewest;
    }
}

SearchResult makeItFit(const PlanDocument& document, const SearchOptions& options, const SearchObserver& observer) {
    return FittingSearch(document, options, observer).run();
}

} // namespace headroom
