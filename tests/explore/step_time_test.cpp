#include "core/plan/catalog/catalog.h"
#include "core/plan/plan_document.h"
#include "core/whatif/explore/step_time.h"
#include "tests/support/examples.h"
#include "tests/support/reference_cases.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

#include <map>

using namespace headroom;

using namespace headroom::test;

class StepTimeTest : public QObject {
    Q_OBJECT

    static StepTime timeOf(const PlanDocument& document, const Links& links = {}) {
        return stepTimeOf(document.resolve(), links);
    }

private slots:
    /// Among runs with the same software, those whose published speeds differ by a tenth or more must come in that
    /// order.
    void publishedThroughputsComeInOrder() {
        std::map<std::string, std::vector<std::tuple<std::string, double, double>>> tables;
        for (const Json& row : referenceCases("throughputs.jsonl")) {
            const Plan plan = planOf(row["plan"]);
            const double estimate = stepTimeOf(plan).throughput() / plan.cluster.worldSize();
            const double published = row["tokens_per_second_per_gpu"];
            tables[row["table"]].emplace_back(row["name"], published, estimate);
            qInfo("%s: published %.0f, estimated %.0f", row["name"].get<std::string>().c_str(), published, estimate);
        }
        int pairs = 0;
        QStringList misordered;
        for (const auto& [table, rows] : tables) {
            for (const auto& [name, published, estimate] : rows) {
                for (const auto& [otherName, otherPublished, otherEstimate] : rows) {
                    if (published < 1.1 * otherPublished)
                        continue;
                    ++pairs;
                    if (estimate <= otherEstimate)
                        misordered << QString::fromStdString(name).append(" is faster than ").append(otherName.c_str());
                }
            }
        }
        qInfo("%d of %d pairs are misordered", static_cast<int>(misordered.size()), pairs);
        QVERIFY(pairs > 50);
        QVERIFY2(misordered.isEmpty(), qPrintable(misordered.join("; ")));
    }

    void aDenseModelCostsTwoOperationsForEachWeightAndToken() {
        const Plan plan = example("llama2-gemini").resolve();
        const Workload work = workloadOf(plan);
        const double embeddingAndNorms = 32000.0 * 4096 + 65 * 4096;
        QCOMPARE(work.products + work.headProducts, 2 * (work.parameters - embeddingAndNorms) * 4096);
        QCOMPARE(work.attentionProducts, 4.0 * 32 * 4096 * 4096 * 4096);
    }

    void offloadIsSeveralTimesSlowerOnV100s() {
        const PlanDocument plan = example("llama-zero2-8-v100");
        const double slowdown = timeOf(plan.with("strategy.cpu_offload", true)).total() / timeOf(plan).total();
        qInfo("offload takes %.1f times as long", slowdown);
        QVERIFY(slowdown > 2);
    }

    void eachPartFollowsItsCause() {
        const PlanDocument plan = example("llama2-lowlevelzero");
        QVERIFY(timeOf(plan).recomputation > timeOf(plan).compute / 4);
        QCOMPARE(timeOf(plan.with("training.checkpointing", "none")).recomputation, 0.0);
        QCOMPARE(timeOf(plan.with("cluster.gpus.0.count", 1)).collectives, 0.0);
        QVERIFY(timeOf(plan, {.betweenGpus = 1e9}).collectives > 10 * timeOf(plan).collectives);
        QCOMPARE(timeOf(plan, {.network = 1e9}).total(), timeOf(plan).total());
        QVERIFY(timeOf(plan.with("cluster.nodes", 2), {.network = 1e9}).total() > 2 * timeOf(plan).total());
        const PlanDocument pipeline = example("llama-3.1-405b-megatron");
        const auto idleShare = [](const StepTime& time) { return time.bubble / time.total(); };
        QVERIFY(timeOf(pipeline).bubble > timeOf(pipeline).compute * 15 / 16);
        QVERIFY(idleShare(timeOf(pipeline.with("training.gradient_accumulation", 160))) < 0.1);
    }

    void everyCardAndModelHasATime() {
        for (const Gpu& card : gpuPresets())
            QVERIFY2(!ratesOf(card).isAssumed && ratesOf(card).halfProducts > ratesOf(card).fp32Products,
                     card.preset.c_str());
        QVERIFY(ratesOf(Gpu{}).isAssumed);
        for (const ModelPreset& model : modelPresets()) {
            const Plan plan = planOf({{"model", {{"preset", model.name}}},
                                      {"cluster", {{"gpus", {{{"preset", "h200"}}}}}},
                                      {"training", {{"sequence_length", 512}}}});
            const Workload work = workloadOf(plan);
            QVERIFY2(work.products > 0 && work.attentionProducts > 0 && std::isfinite(stepTimeOf(plan).throughput()),
                     model.name.c_str());
        }
    }
};

HEADROOM_SUITE(StepTimeTest)
#include "step_time_test.moc"
