#include "core/whatif/explore/comparison_report.h"
#include "tests/support/examples.h"
#include "tests/support/random_plans.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

using namespace headroom;

using namespace headroom::test;

class ComparisonTest : public QObject {
    Q_OBJECT

    static PlanComparison between(const PlanDocument& a, const PlanDocument& b) {
        return comparePlans({named(Trial::of(a)), named(Trial::of(b))});
    }

    static QStringList keysOf(const PlanComparison& comparison) {
        QStringList keys;
        for (const SettingDifference& difference : comparison.differences)
            keys << QString::fromStdString(difference.key);
        return keys;
    }

private slots:
    void chunkPaddingIsWhyGeminiIsHigher() {
        const PlanComparison comparison = between(example("llama2-lowlevelzero"), example("llama2-gemini"));
        const PeakChange& change = comparison.changes[1].gpu;
        QCOMPARE(change.parts.front().cause, Category::Padding);
        QVERIFY(ratio(change.parts.front().bytes, change.changeInUse()) > 0.99);
        QVERIFY(std::abs(gibibytes(change.changeInUse()) - 2.4) < 0.05);
        QVERIFY(explanationOf(change).find("largest cause is padding") != std::string::npos);
        QVERIFY(keysOf(comparison).contains("strategy.kind") && !keysOf(comparison).contains("training.micro_batch"));
    }

    void thePartsAddUpExactly() {
        std::mt19937 dice(7);
        Trial before = Trial::of(randomPlan(dice));
        for (int round = 0; round < 40; ++round) {
            Trial after = Trial::of(randomPlan(dice));
            const auto [gpu, host] = comparePlans({named(before), named(after)}).changes[1];
            const auto sumOf = [](const PeakChange& change) {
                Bytes sum;
                for (const PeakChange::Part& part : change.parts)
                    sum += part.bytes;
                return sum;
            };
            QCOMPARE(sumOf(gpu),
                     fullestDevice(after.prediction).peak.total - fullestDevice(before.prediction).peak.total);
            QCOMPARE(sumOf(host.value()), fullestHost(after.prediction).peak - fullestHost(before.prediction).peak);
            before = std::move(after);
        }
    }

    void aPeakThatMovesIsNamed() {
        const PlanDocument plan = example("llama-zero2-4-gpus");
        const PlanComparison comparison = between(plan, plan.with("training.micro_batch", 64));
        QCOMPARE(keysOf(comparison), QStringList{"training.micro_batch"});
        QVERIFY(comparison.changes[1].gpu.phaseMoves());
        QVERIFY(comparisonText(comparison).find("moves") != std::string::npos);
        QVERIFY(comparison.plans[0].name != comparison.plans[1].name);
    }

    void spellingIsNoDifference() {
        const PlanDocument plan = example("llama-zero2-offload");
        const PlanComparison comparison = between(plan, plan.with("training.weights", "Float16")
                                                            .with("training.loss", "plain")
                                                            .with("cluster.host_memory", (GiB * 256).count())
                                                            .with("name", "Another"));
        QCOMPARE(keysOf(comparison), QStringList());
        QVERIFY(comparison.changes[1].gpu.parts.empty());
    }
};

HEADROOM_SUITE(ComparisonTest)
#include "comparison_test.moc"
