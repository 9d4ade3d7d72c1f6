#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/engine/predict.h"
#include "core/plan/catalog/catalog.h"
#include "core/plan/plan_document.h"
#include "core/plan/strategy/strategy_kinds.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

using namespace headroom;

class EveryPresetTest : public QObject {
    Q_OBJECT

    /// True if it predicts, and false if it is refused with a key and a cause. Anything else fails the test.
    static bool predicts(const Json& plan) {
        try {
            const Prediction prediction = predict(PlanDocument(plan).resolve());
            QTest::qVerify(prediction.devices.at(0).peak.allocated > Bytes(), "allocates", plan.dump().c_str(),
                           __FILE__, __LINE__);
            return true;
        } catch (const InputError& error) {
            QTest::qVerify(!error.key().empty() && !error.cause().empty(), "names the key", plan.dump().c_str(),
                           __FILE__, __LINE__);
            return false;
        }
    }

    static Json planOf(const std::string& preset, const Json& strategy, const Json& training = Json::object()) {
        const int gpus = strategy["kind"] == "single" ? 1 : 8;
        return {{"model", {{"preset", preset}}},
                {"cluster", {{"gpus", {{{"preset", "h100-80gb"}, {"count", gpus}}}}}},
                {"training", training},
                {"strategy", strategy}};
    }

private slots:
    void everyPresetPredictsOrIsRefusedUnderEveryStrategy() {
        for (const StrategyKind& kind : strategyKinds()) {
            int predicted = 0;
            for (const ModelPreset& preset : modelPresets())
                predicted += predicts(planOf(preset.name, {{"kind", kind.name}})) ? 1 : 0;
            QVERIFY2(predicted > std::ssize(modelPresets()) / 2, std::string(kind.name).c_str());
        }
    }

    /// These rebuild the model from its dimensions, so each family's own parts must survive that.
    void everyPresetPredictsOrIsRefusedWhenItIsSplit() {
        const char* const splits[] = {R"({"tensor_parallel": 2, "sequence_parallel": true})",
                                      R"({"pipeline_parallel": 2})", R"({"context_parallel": 2})",
                                      R"({"expert_parallel": 2})"};
        for (const char* kind : {"megatron", "fsdp2"}) {
            for (const char* split : splits) {
                Json strategy = parseJson(split);
                strategy["kind"] = kind;
                int predicted = 0;
                for (const ModelPreset& preset : modelPresets())
                    for (const char* attention : {"eager", "flash"})
                        predicted += predicts(planOf(preset.name, strategy, {{"attention", attention}})) ? 1 : 0;
                QVERIFY2(predicted > 0, strategy.dump().c_str());
            }
        }
    }

    void megatronKeepsTheAttentionSinks() {
        const Json plan = planOf("gpt-oss-20b", {{"kind", "megatron"}});
        const Prediction prediction = predict(PlanDocument(plan).resolve());
        const Timeline& timeline = *prediction.devices.at(0).timeline;
        const std::vector<LiveAllocation> live = timeline.liveAt(timeline.peakMoment());
        QCOMPARE(std::count_if(live.begin(), live.end(),
                               [](const LiveAllocation& row) {
                                   return row.tensor == "softmax_offset" && row.category == Category::Parameters;
                               }),
                 24);
    }
};

HEADROOM_SUITE(EveryPresetTest)
#include "every_preset_test.moc"
