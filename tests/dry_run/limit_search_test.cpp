#include "core/base/error.h"
#include "core/evidence/dry_runs/limit_search.h"
#include "tests/support/suite.h"

#include <random>

using namespace headroom;

class LimitSearchTest : public QObject {
    Q_OBJECT

    struct Outcome {
        std::optional<std::int64_t> found;
        int runs = 0;
    };

    /// Memory is `fixed` at zero, and reaches the limit just above `largest`.
    static Outcome search(const PlaceholderRange& range, std::int64_t largest, double fixed, double power) {
        Outcome outcome;
        outcome.found = largestFitting(range, [&](std::int64_t value) {
            ++outcome.runs;
            const double share = std::pow(static_cast<double>(value) / (static_cast<double>(largest) + 0.5), power);
            return LimitTrial{value <= largest ? Verdict::Fits : Verdict::Tight, fixed + (0.94 - fixed) * share};
        });
        return outcome;
    }

private slots:
    void aBatchIsFoundExactlyInAFewRuns() {
        for (std::int64_t largest = 1; largest <= 50; ++largest) {
            for (const double fixed : {0.05, 0.5, 0.85}) {
                const Outcome outcome = search({}, largest, fixed, 1);
                QCOMPARE(outcome.found, largest);
                QVERIFY2(outcome.runs <= 7, qPrintable(QString("%1 runs for %2").arg(outcome.runs).arg(largest)));
            }
        }
    }

    void aLengthIsFoundWithinTwoPerCentWhateverTheCurve() {
        std::mt19937 random(14);
        for (int round = 0; round < 300; ++round) {
            const std::int64_t largest = std::uniform_int_distribution<std::int64_t>(256, 200'000)(random);
            const Outcome outcome = search({256, 1 << 24, 64}, largest, 0.3, round % 2 + 1);
            const std::int64_t found = outcome.found.value_or(0);
            QVERIFY(found % 64 == 0 && found <= largest && largest - found <= std::max<std::int64_t>(64, largest / 50));
            QVERIFY(outcome.runs <= 9);
        }
    }

    void itStaysInItsRange() {
        QCOMPARE(search({4, 10, 1}, 3, 0.5, 1).found, std::nullopt);
        QCOMPARE(search({4, 10, 1}, 500, 0.5, 1).found, 10);
        for (const char* text : {"8", "0:4", "9:4", "1:8:0", "5:7:4", "a:b"})
            QVERIFY_THROWS_EXCEPTION(InputError, PlaceholderRange::parse(text));
    }

    void onlyAValueOfItsOwnIsAPlaceholder() {
        QCOMPARE(placeholderIn({"python", "t.py", "--batch={batch}", "--eval", "{batch}"}), "{batch}");
        QCOMPARE(placeholderIn({"python t.py --length {length} --lr 1"}), "{length}");
        QCOMPARE(placeholderIn({"${batch}", R"({"a": 1})", "print(f'{loss}')", "{}"}), "");
    }
};

HEADROOM_SUITE(LimitSearchTest)
#include "limit_search_test.moc"
