#include "core/whatif/explore/workers.h"

#include "core/simulation/simulate.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace headroom {
namespace {

struct SimulationBudget {
    static constexpr Bytes whole = 128 * MiB;

    std::mutex mutex;
    std::condition_variable released;
    Bytes taken;
};

SimulationBudget& simulationBudget() {
    static SimulationBudget budget;
    return budget;
}

} // namespace

void runOnAllCores(std::size_t count, const std::function<void(std::size_t)>& task, const Cancelled& cancelled,
                   int mostThreads) {
    std::atomic_size_t next = 0;
    std::mutex mutex;
    std::exception_ptr failure;
    const auto work = [&] {
        try {
            for (std::size_t index = next++; index < count && !cancelled(); index = next++)
                task(index);
        } catch (...) {
            next = count;
            const std::lock_guard lock(mutex);
            failure = failure ? failure : std::current_exception();
        }
    };
    const std::size_t threads =
        std::min<std::size_t>(count, mostThreads > 0 ? mostThreads : std::thread::hardware_concurrency());
    {
        std::vector<std::jthread> helpers;
        for (std::size_t helper = 1; helper < threads; ++helper)
            helpers.emplace_back(work);
        work();
    }
    if (failure)
        std::rethrow_exception(failure);
}

SimulationPermit::SimulationPermit(const Plan& plan) : share_(std::min(ledgerBytesOf(plan), SimulationBudget::whole)) {
    SimulationBudget& budget = simulationBudget();
    std::unique_lock lock(budget.mutex);
    budget.released.wait(lock, [&] { return budget.taken + share_ <= SimulationBudget::whole; });
    budget.taken += share_;
}

SimulationPermit::~SimulationPermit() {
    SimulationBudget& budget = simulationBudget();
    const std::lock_guard lock(budget.mutex);
    budget.taken -= share_;
    budget.released.notify_all();
}

} // namespace headroom
