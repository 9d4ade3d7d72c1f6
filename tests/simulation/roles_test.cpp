#include "core/engine/predict.h"
#include "core/simulation/simulate.h"
#include "tests/support/examples.h"
#include "tests/support/local_world.h"
#include "tests/support/strategies.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

using namespace headroom;

class RolesTest : public QObject {
    Q_OBJECT

    static Plan planWith(const std::string& strategy, const std::string& training) {
        return PlanDocument(
                   test::jsonOf(
                       "{'model': {'config': {'model_type': 'llama', 'hidden_size': 1024, 'intermediate_size': 2816, "
                       "'num_hidden_layers': 6, 'num_attention_heads': 8, 'vocab_size': 4096}}, 'cluster': {'gpus': "
                       "[{'preset': "
                       "'a100-40gb', 'count': 4}]}, 'training': {'sequence_length': 256, " +
                       training + "}, 'strategy': " + strategy + "}"))
            .resolve();
    }

    /// The most of a category that the reference holds on the first process's GPUs.
    static Bytes mostOfReference(const Plan& plan, Category category, Phase phase = Phase::Forward) {
        const std::shared_ptr<const Ledger> ledger = simulate(plan).processes.front().ledger;
        Bytes live;
        Bytes most;
        for (const LedgerEvent& event : ledger->events()) {
            if (event.allocation != AllocationId::None) {
                const Allocation& tensor = (*ledger)[event.allocation];
                if (tensor.role != RoleId::Trained && tensor.category == category && tensor.place.memory == Memory::Gpu)
                    live += isRelease(event) ? -tensor.bytes : tensor.bytes;
            }
            most = event.phase == phase ? std::max(most, live) : most;
        }
        return most;
    }

    static double shareOfModel(const std::string& strategy, Category category, Phase phase = Phase::Forward) {
        const Plan plan = planWith(strategy, "'dpo': true");
        return ratio(mostOfReference(plan, category, phase), bytesOf(plan.model->parameterCount(), DType::Bf16));
    }

private slots:
    void theReferenceIsHeldAsItsFrameworkHoldsIt() {
        const std::pair<std::string, double> shares[] = {
            {"{'kind': 'ddp'}", 1},
            {"{'kind': 'device_map'}", 1},
            {"{'kind': 'colossalai_zero'}", 1},
            {test::zeroWith("'stage': 2"), 1},
            {test::zeroWith("'stage': 3"), 0.25},
            {test::zeroWith("'stage': 3, 'offload_param': {'device': 'cpu'}"), 0},
            {"{'kind': 'fsdp1'}", 0.25},
            {"{'kind': 'fsdp2'}", 0.25}};
        for (const auto& [strategy, share] : shares)
            QVERIFY2(std::abs(shareOfModel(strategy, Category::Parameters) - share) < 0.001, strategy.c_str());
    }

    void theReferenceNeverTrains() {
        for (const test::StrategyCase& strategy : test::trainedStrategies()) {
            if (std::string_view(strategy.name).starts_with("apex"))
                continue;
            const Plan plan = planWith(strategy.json, "'dpo': true, 'gradient_accumulation': 2");
            for (const Category category : {Category::Gradients, Category::OptimizerState, Category::MasterWeights})
                QVERIFY2(mostOfReference(plan, category, Phase::Optimizer).isZero(), strategy.name);
            QVERIFY2(!mostOfReference(plan, Category::Logits).isZero(), strategy.name);
        }
    }

    void fsdp2GathersTheReferenceWholeAndFsdp1ABlockAtATime() {
        // The all-gather's output, and the weights that are copied out of it.
        QVERIFY(std::abs(shareOfModel("{'kind': 'fsdp2'}", Category::Buffers) - 2) < 0.001);
        QCOMPARE(shareOfModel("{'kind': 'fsdp2'}", Category::Buffers, Phase::Backward), 0.0);
        QVERIFY(shareOfModel("{'kind': 'fsdp1'}", Category::Buffers) < 0.3);
    }

    void withAdaptersOffTheReferenceHasNoWeightsOfItsOwn() {
        for (const std::string& strategy : test::adapterStrategies()) {
            const Plan plan = planWith(strategy, "'dpo': true, 'lora': true");
            QVERIFY2(mostOfReference(plan, Category::Parameters).isZero(), strategy.c_str());
            QVERIFY2(!mostOfReference(plan, Category::Logits).isZero(), strategy.c_str());
        }
    }

    void aSecondModelHasNoAdaptersAndIsQuantisedAlike() {
        const std::string second = "'dpo': {'reference': 'model'}, 'lora': true";
        const Plan plain = planWith("{'kind': 'ddp'}", second);
        const Bytes whole = mostOfReference(plain, Category::Parameters);
        QVERIFY(whole - bytesOf(plain.pretrained->parameterCount(), DType::Bf16) < KiB);
        QVERIFY(mostOfReference(planWith("{'kind': 'ddp'}", second + ", 'quantization': true"), Category::Parameters) <
                whole * 2 / 5);
    }

    void theReferenceRunsWhileTheActivationsAreHeldAndInEvaluation() {
        const Plan plan = planWith("{'kind': 'ddp'}", "'dpo': true, 'evaluate': true");
        QVERIFY(!mostOfReference(plan, Category::Logits, Phase::Evaluate).isZero());
        const auto forwardPeak = [](const Plan& each) {
            return predict(each).devices.front().phases.at(3).peak.tensor;
        };
        const Bytes added =
            forwardPeak(plan) - forwardPeak(planWith("{'kind': 'ddp'}", "'dpo': {'reference': 'precomputed'}"));
        QVERIFY(added > mostOfReference(plan, Category::Parameters));
    }

    void geminiChunksTheReferenceToo() {
        std::vector<std::string> placements = test::geminiPlacements();
        placements.emplace_back("{'kind': 'colossalai_gemini', 'placement_policy': 'auto'}");
        for (const std::string& strategy : placements) {
            QVERIFY2(shareOfModel(strategy, Category::Parameters, Phase::Backward) < 0.5, strategy.c_str());
            QVERIFY2(shareOfModel(strategy, Category::Parameters) > 0, strategy.c_str());
        }
    }

    void whatEveryRankFindsIsSaidOnce() {
        const Plan plan = planWith(test::zeroWith("'stage': 3"), "'save': 'full'");
        const Trace trace = simulate(plan);
        QCOMPARE(trace.processes.size(), 2U);
        QCOMPARE(std::ranges::count(trace.findings, "ignored_setting", &Finding::id), 1);
    }
};

HEADROOM_SUITE(RolesTest)
#include "roles_test.moc"
