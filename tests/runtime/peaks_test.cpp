#include "core/engine/predict.h"
#include "tests/support/local_world.h"
#include "tests/support/strategies.h"
#include "tests/support/suite.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

using namespace headroom;

using namespace headroom::test;

/// Holds what the trainer counts to what the simulation predicts, on every rank.
class PeaksTest : public QObject {
    Q_OBJECT

    /// Large enough that the few 512-byte scalars on which the two differ do not count.
    static Json llama() {
        Json config = tinyLlama();
        config.update(jsonOf("{'vocab_size': 1009, 'hidden_size': 128, 'intermediate_size': 347}"));
        return config;
    }

    static Json gpt2() {
        Json config = tinyGpt2();
        config.update(jsonOf("{'vocab_size': 1009, 'n_embd': 128, 'n_head': 4}"));
        return config;
    }

    void compare(const PlanDocument& document) {
        const Plan plan = document.resolve();
        const std::vector<RankMeasurement> measured = trainLocally(plan, 2);
        for (const DevicePrediction& device : predict(plan).devices) {
            for (const Rank rank : device.ranks) {
                const RankMeasurement& own = measured[indexOf(rank)];
                errors_.push_back(std::abs(ratio(own.peakTensor, device.peak.tensor) - 1));
                if (errors_.back() > 0.02)
                    QTest::qFail(qPrintable(QString("Rank %1: %2 bytes in %3, predicted %4 in %5, for %6")
                                                .arg(indexOf(rank))
                                                .arg(own.peakTensor.count())
                                                .arg(nameOf(own.peakPhase).data())
                                                .arg(device.peak.tensor.count())
                                                .arg(nameOf(device.peakPhase).data())
                                                .arg(document.json().dump().c_str())),
                                 __FILE__, __LINE__);
            }
        }
    }

    std::vector<double> errors_;

private slots:
    void oneGpu() {
        Json sliding = llama();
        sliding.update(jsonOf("{'model_type': 'mistral', 'sliding_window': 50}"));
        Json normed = llama();
        normed.update(jsonOf("{'model_type': 'qwen3', 'head_dim': 48, 'tie_word_embeddings': true}"));
        for (const Json& model : {llama(), gpt2(), sliding, normed})
            for (const std::string precision :
                 {"'weights': 'fp32'", "'weights': 'bf16'", "'weights': 'fp16'", "'autocast': 'bf16'"})
                for (const char* attention : {"sdpa", "eager"})
                    for (const char* checkpointing : {"none", "full"})
                        compare(tinyPlan(model, 1,
                                         "{'training': {'micro_batch': 2, 'sequence_length': 150, " + precision + "}}")
                                    .with("training.attention", attention)
                                    .with("training.checkpointing", checkpointing));
        for (const char* kernel : {"fused", "foreach", "for_loop"})
            compare(tinyPlan(llama(), 1, "{'training': {'micro_batch': 1}}").with("training.optimizer_impl", kernel));
    }

    void sharded_data() {
        QTest::addColumn<QString>("strategy");
        for (const StrategyCase& each : trainedStrategies())
            QTest::newRow(each.name) << QString::fromStdString(each.json);
        QTest::newRow("fsdp1 mixed") << "{'kind': 'fsdp1', 'param_dtype': 'bf16', 'reduce_dtype': 'fp32'}";
        QTest::newRow("fsdp2 mixed") << "{'kind': 'fsdp2', 'param_dtype': 'bf16', 'reduce_dtype': 'fp32'}";
    }

    void sharded() {
        QFETCH(QString, strategy);
        // The state is the peak of the first, and the activations of the second.
        for (const std::string training : {"{'micro_batch': 1, 'weights': 'bf16', 'gradient_accumulation': 2}",
                                           "{'micro_batch': 2, 'sequence_length': 100, 'checkpointing': 'full'}"})
            for (const Json& model : {llama(), gpt2()})
                for (const int ranks : {1, 2, 3})
                    compare(tinyPlan(model, ranks,
                                     "{'training': " + training + ", 'strategy': " + strategy.toStdString() + "}"));
    }

    void gemini() {
        for (const std::string& strategy : geminiPlacements())
            for (const std::string training : {"'micro_batch': 1, 'gradient_accumulation': 2",
                                               "'micro_batch': 2, 'sequence_length': 100, 'checkpointing': 'full'"})
                compare(tinyPlan(
                    llama(), 3,
                    fmt::format("{{'training': {{'weights': 'bf16', {}}}, 'strategy': {}}}", training, strategy)));
    }

    void deviceMaps() {
        for (const Json& model : {llama(), gpt2()})
            for (const char* checkpointing : {"none", "full"})
                compare(tinyPlan(model, 2, "{'training': {'sequence_length': 100}, 'strategy': {'kind': 'device_map'}}")
                            .with("training.checkpointing", checkpointing));
    }

    void adapters() {
        const std::string training = "{'training': {'sequence_length': 100, 'lora': {'rank': 16, 'dropout': 0.1}}";
        for (const char* checkpointing : {"none", "full"}) {
            for (const Json& model : {llama(), gpt2()})
                compare(tinyPlan(model, 1, training + "}")
                            .with("training.weights", "bf16")
                            .with("training.checkpointing", checkpointing));
            for (const std::string& strategy : adapterStrategies())
                compare(tinyPlan(llama(), 3, fmt::format("{}, 'strategy': {}}}", training, strategy))
                            .with("training.checkpointing", checkpointing));
        }
    }

    void cleanupTestCase() {
        std::sort(errors_.begin(), errors_.end());
        qInfo("%zu ranks: median error %.3f%%, worst %.3f%%", errors_.size(), 100 * errors_[errors_.size() / 2],
              100 * errors_.back());
    }
};

HEADROOM_SUITE(PeaksTest)
#include "peaks_test.moc"
