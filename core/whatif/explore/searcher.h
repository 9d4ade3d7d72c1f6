#pragma once

#include "core/whatif/explore/memory_bounds.h"
#include "core/whatif/explore/search.h"

#include <atomic>
#include <span>

namespace headroom {

/// What both searches are made of: it finds the best of some combinations that fits. Safe to use from several threads.
class Searcher {
public:
    Searcher(const StartingPlan& origin, const SearchOptions& options, const SearchObserver& observer)
        : origin_(origin), options_(options), observer_(observer) {}

    /// Best first. They point into the arrangements.
    [[nodiscard]] std::vector<Combination> combinationsOf(std::span<const Arrangement> arrangements,
                                                          const Locks& locks);

    /// The first whose simulation has this verdict or a better one.
    std::optional<Candidate> firstThatFits(std::span<const Combination> combinations, Verdict worst);

    /// The same, but it gives up after this many that the bounds let through and that do not fit.
    /// `combinations` is left with those not yet tried.
    std::optional<Candidate> advance(std::span<const Combination>& combinations, Verdict worst, int mostMisses);

    /// The same on the first rung of a ladder where there is one.
    std::optional<Candidate> firstThatFits(const Ladder& ladder, const Locks& locks, Verdict worst);

    /// Nothing if it is refused.
    std::optional<Candidate> simulated(const Combination& combination);

    /// Runs tasks on all cores and tells the observer of each. Returns their candidates in the order of the tasks.
    std::vector<Candidate> runTasks(std::size_t count, const std::function<std::vector<Candidate>(std::size_t)>& task,
                                    bool announces = true);

    void noteCountsIn(SearchResult& result) const;

private:
    /// With keys, it teaches the bounds, and gives up as soon as the first class of ranks is worse than `worst`.
    std::optional<Candidate> simulated(const Combination& combination, const MemoryBounds::Keys* keys, Verdict worst);

    const StartingPlan& origin_;
    const SearchOptions& options_;
    const SearchObserver& observer_;
    MemoryBounds bounds_;
    std::atomic<std::int64_t> examined_ = 0;
    std::atomic<std::int64_t> simulated_ = 0;
};

/// The most that the largest card and a host may need for this verdict.
LeastNeed roomFor(const Cluster& cluster, Verdict worst);

} // namespace headroom
