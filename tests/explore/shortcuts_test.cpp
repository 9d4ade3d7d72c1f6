#include "core/engine/trial.h"
#include "core/prediction/text/prediction_json.h"
#include "core/trace/block_pool.h"
#include "tests/support/random_plans.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

#include <set>

using namespace headroom;

/// What makes the simulator quick must not change what it says.
class ShortcutsTest : public QObject {
    Q_OBJECT

private slots:
    void theBinnedPoolIsAPlainSortedSet() {
        std::mt19937_64 dice(3);
        const auto anySize = [&] { return static_cast<std::int64_t>((1 + dice() % 7) << (9 + dice() % 36)); };
        BlockPool pool;
        std::set<std::pair<std::int64_t, std::int64_t>> plain;
        for (int round = 0; round < 20000; ++round) {
            const std::pair wanted(anySize(), static_cast<std::int64_t>(dice() % 8));
            const auto expected = plain.lower_bound(wanted);
            const BlockPool::Entry* found = pool.lowerBound(Bytes(wanted.first), wanted.second);
            QCOMPARE(found == nullptr, expected == plain.end());
            QVERIFY(found == nullptr || std::pair(found->size.count(), found->address) == *expected);
            if (round % 100 == 0)
                QCOMPARE(std::ssize(pool.entriesFrom(Bytes(wanted.first))),
                         std::distance(plain.lower_bound({wanted.first, 0}), plain.end()));
            if (found != nullptr && dice() % 5 < 2) {
                pool.erase(found->size, found->address);
                plain.erase(expected);
            } else if (plain.insert(wanted).second) {
                pool.insert({Bytes(wanted.first), wanted.second});
            }
        }
    }

    void aReusedLedgerKeepsNothingOfItsLastRun() {
        std::mt19937 dice(5);
        std::vector<Trial> held;
        held.reserve(20);
        for (int round = 0; round < 20; ++round)
            held.push_back(Trial::of(test::randomPlan(dice)));
        for (; !held.empty(); held.pop_back()) {
            const Trial again = Trial::of(held.back().document);
            QCOMPARE(predictionJson(again.prediction).dump(), predictionJson(held.back().prediction).dump());
        }
    }
};

HEADROOM_SUITE(ShortcutsTest)
#include "shortcuts_test.moc"
