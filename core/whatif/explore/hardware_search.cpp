#include "core/plan/catalog/catalog.h"
#include "core/whatif/explore/searcher.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {
namespace {

class HardwareSearch {
public:
    HardwareSearch(const PlanDocument& document, const HardwareQuestion& question, const SearchOptions& options,
                   const SearchObserver& observer)
        : origin_(question.hostMemory ? document.with(keys::hostMemory, *question.hostMemory)
                                      : document.without(keys::hostMemory)),
          locks_(options.locks), observer_(observer), searcher_(origin_, options, observer),
          cards_(question.cards.empty() ? gpuPresets() : question.cards),
          mostGpus_(question.mostGpus.value_or(std::max(64, 2 * origin_.plan.cluster.worldSize()))) {
        // Large cards need few GPUs, so their answers come soonest.
        std::stable_sort(cards_.begin(), cards_.end(),
                         [](const Gpu& a, const Gpu& b) { return a.capacity > b.capacity; });
        std::vector<Ladder> ladders = laddersOf(origin_, locks_);
        ladders.push_back(combinedLadder(ladders));
        for (const Ladder& ladder : ladders)
            concessions_.insert(concessions_.end(), ladder.begin(), ladder.end());
        std::stable_sort(concessions_.begin(), concessions_.end(),
                         [](const Premise& a, const Premise& b) { return a.concessions < b.concessions; });
    }

    SearchResult run() {
        SearchResult result{
            .candidates = searcher_.runTasks(cards_.size(), [&](std::size_t card) { return fewestOf(cards_[card]); })};
        searcher_.noteCountsIn(result);
        return result;
    }

private:
    /// Whether the state is too large for the cards even if it is shared perfectly.
    [[nodiscard]] bool needsOffload(const Premise& premise) const {
        const std::optional<Plan> plan = neutralPlanOf(origin_, premise);
        return !plan ||
               countedStateOf(*plan, {}) / plan->cluster.worldSize() > roomFor(plan->cluster, Verdict::Fits).gpu;
    }

    std::vector<Candidate> fewestOf(const Gpu& card) {
        std::vector<Candidate> found;
        for (int count = 1; count <= mostGpus_ && !observer_.cancelled(); count *= 2) {
            const Premise hardware = onHardware(origin_, card, count);
            for (const Premise& concession : concessions_) {
                const Premise premise = hardware.with(concession);
                if (!found.empty() && needsOffload(premise))
                    continue;
                const std::vector<Arrangement> arrangements = arrangementsOf(origin_, premise, locks_);
                std::vector<Combination> all = searcher_.combinationsOf(arrangements, locks_);
                const auto offloading = std::stable_partition(all.begin(), all.end(),
                                                              [](const Combination& each) { return !each.offloads(); });
                if (std::optional<Candidate> plain =
                        searcher_.firstThatFits({all.begin(), offloading}, Verdict::Fits)) {
                    found.push_back(std::move(*plain));
                    return found;
                }
                if (auto offloaded =
                        found.empty() ? searcher_.firstThatFits({offloading, all.end()}, Verdict::Fits) : std::nullopt)
                    found.push_back(std::move(*offloaded));
                if (!found.empty() && locks_.holds(Lock::Offload))
                    return found;
            }
        }
        return found;
    }

    StartingPlan origin_;
    Locks locks_;
    const SearchObserver& observer_;
    Searcher searcher_;
    std::vector<Gpu> cards_;
    int mostGpus_;
    Ladder concessions_{Premise()};
};

} // namespace

std::optional<double> priceOf(const Candidate& candidate, const Prices& prices) {
    const auto found = prices.find(candidate.card.preset);
    return found != prices.end() ? std::optional(found->second * candidate.gpus) : std::nullopt;
}

void rankHardware(std::vector<Candidate>& candidates, const Prices& prices) {
    const auto size = [&](const Candidate& each) {
        const std::optional<double> price = priceOf(each, prices);
        return std::tuple(!price, price.value_or(0), each.card.capacity * each.gpus, each.cost, each.card.preset);
    };
    std::stable_sort(candidates.begin(), candidates.end(),
                     [&](const Candidate& a, const Candidate& b) { return size(a) < size(b); });
    constexpr double clearlyFaster = 1.5; // the step time is too rough to tell less apart across cards
    std::array<double, 2> fastest{};
    for (Candidate& candidate : candidates) {
        double& toBeat = fastest[candidate.offloads ? 1 : 0];
        candidate.isShortlisted = priceOf(candidate, prices) || candidate.time.throughput() > toBeat * clearlyFaster;
        toBeat = candidate.isShortlisted ? std::max(toBeat, candidate.time.throughput()) : toBeat;
    }
}

SearchResult findHardware(const PlanDocument& document, const HardwareQuestion& question, const SearchOptions& options,
                          const SearchObserver& observer) {
    SearchResult result = HardwareSearch(document, question, options, observer).run();
    rankHardware(result.candidates, question.prices);
    return result;
}

} // namespace headroom
