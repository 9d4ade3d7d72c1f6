#include "core/trace/spare_ledgers.h"

#include <algorithm>
#include <list>
#include <mutex>

namespace headroom {
namespace {

class SpareLedgers {
public:
    Ledger take(std::size_t allocations) {
        const std::lock_guard lock(mutex_);
        const auto suits = [&](const Ledger& each) {
            return roomIn(each) >= allocations && roomIn(each) <= 4 * allocations;
        };
        const auto found = std::find_if(ledgers_.begin(), ledgers_.end(), suits);
        if (found == ledgers_.end())
            return {};
        room_ -= roomIn(*found);
        Ledger ledger = std::move(*found);
        ledgers_.erase(found);
        return ledger;
    }

    void keep(Ledger ledger) {
        if (roomIn(ledger) > mostRoom)
            return;
        ledger.clear();
        const std::lock_guard lock(mutex_);
        room_ += roomIn(ledger);
        ledgers_.push_front(std::move(ledger));
        for (; room_ > mostRoom; ledgers_.pop_back())
            room_ -= roomIn(ledgers_.back());
    }

private:
    static constexpr std::size_t mostRoom = (48 * MiB).count() / sizeof(Allocation);

    static std::size_t roomIn(const Ledger& ledger) { return ledger.allocations().capacity(); }

    std::mutex mutex_;
    std::list<Ledger> ledgers_; ///< the latest first
    std::size_t room_ = 0;
};

/// Shared, so that it outlives every ledger, even one held in a static variable.
const std::shared_ptr<SpareLedgers>& spareLedgers() {
    static const auto spares = std::make_shared<SpareLedgers>();
    return spares;
}

} // namespace

Ledger spareLedger(std::size_t allocations) {
    Ledger ledger = spareLedgers()->take(allocations);
    ledger.reserve(allocations);
    return ledger;
}

std::shared_ptr<const Ledger> sharedUntilSpare(Ledger ledger) {
    return std::shared_ptr<Ledger>(new Ledger(std::move(ledger)), [spares = spareLedgers()](Ledger* done) {
        spares->keep(std::move(*std::unique_ptr<Ledger>(done)));
    });
}

} // namespace headroom
