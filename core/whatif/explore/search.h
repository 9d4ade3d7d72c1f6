#pragma once

#include "core/engine/trial.h"
#include "core/whatif/explore/locks.h"
#include "core/whatif/explore/outcome.h"
#include "core/whatif/explore/step_time.h"

#include <map>

namespace headroom {

/// A plan that a search has simulated in full.
struct Candidate {
    PlanDocument document;
    std::vector<Fix> changes; ///< from the plan that was searched, apart from the hardware
    Outcome outcome;
    StepTime time;
    std::string strategy; ///< "ZeRO-3, optimizer on CPU"
    std::string approach; ///< alike for strategies that are alike in kind
    Gpu card;             ///< the first
    int gpus = 1;
    bool offloads = false;
    int concessions = 0;
    double cost = 0;            ///< what ranks it among those with as many concessions; lower is better
    bool isShortlisted = false; ///< it differs in kind from every better one, or takes the fewest changes

    [[nodiscard]] bool altersMathematics() const;
};

struct SearchOptions {
    Locks locks;
    Links links;
    /// Simulates every combination instead of using bounds. It gives the same answer, far more slowly.
    bool isExhaustive = false;
    int mostThreads = 0; ///< zero: all cores
};

/// Its functions are called from the search's threads.
struct SearchObserver {
    Cancelled cancelled = [] { return false; };
    std::function<void(int done, int total)> onProgress = [](int, int) {};
    std::function<void(const Candidate&)> onCandidate = [](const Candidate&) {};
};

struct SearchResult {
    /// Locks that, released together, let a plan fit.
    struct Release {
        std::vector<Lock> locks;
        Candidate candidate;
    };

    std::int64_t examined = 0;  ///< combinations, whether simulated or ruled out
    std::int64_t simulated = 0; ///< in full; it may vary from run to run, though the answer does not
    /// Best first. They fit with the safety margin, or are tight if none does.
    std::vector<Candidate> candidates;
    /// These two are filled only when there are no candidates.
    std::optional<Candidate> closest;
    std::vector<Release> releases;
};

/// The best plan of each framework and approach that fits the plan's own hardware. Throws InputError.
SearchResult makeItFit(const PlanDocument& document, const SearchOptions& options = {},
                       const SearchObserver& observer = {});

/// Sorts the best first, and marks the short list.
void rankCandidates(std::vector<Candidate>& candidates);

/// What the user pays for one GPU for an hour, by preset.
using Prices = std::map<std::string, double>;

struct HardwareQuestion {
    std::vector<Gpu> cards;          ///< empty: the whole catalogue
    std::optional<int> mostGpus;     ///< unset: 64, or twice the plan's if that is more
    std::optional<Bytes> hostMemory; ///< a node's; unset: as much as it takes
    Prices prices;
};

/// For each card, the best plan on the fewest that fit without offload, and another if offload needs fewer still.
/// Counts are powers of two. Throws InputError.
SearchResult findHardware(const PlanDocument& document, const HardwareQuestion& question,
                          const SearchOptions& options = {}, const SearchObserver& observer = {});

/// Of all its GPUs for an hour; nothing if the card has no price.
std::optional<double> priceOf(const Candidate& candidate, const Prices& prices);

/// Sorts the least hardware first: by price where there is one, then by GPU memory in all, and then by speed.
/// The short list has the least with and without offload, and those that nothing smaller outruns.
void rankHardware(std::vector<Candidate>& candidates, const Prices& prices);

} // namespace headroom
