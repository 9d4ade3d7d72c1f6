#include "core/engine/predict.h"
#include "core/plan/sharding/chunks.h"
#include "tests/support/examples.h"
#include "tests/support/local_world.h"
#include "tests/support/reference_cases.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

using namespace headroom;

using namespace headroom::test;

class PlacementTest : public QObject {
    Q_OBJECT

private slots:
    void deviceMapsEqualTransformers() {
        for (const Json& reference : referenceCases("device-maps.jsonl"))
            QVERIFY2(Json(predict(planOf(reference["plan"])).layerDevices) == reference["expected"]["layer_devices"],
                     reference["name"].dump().c_str());
    }

    void chunksEqualColossalAi() {
        for (const Json& reference : referenceCases("chunks.jsonl")) {
            const Plan plan = example("llama2-gemini")
                                  .with("model.preset", reference["preset"])
                                  .with("training", {{"sequence_length", 8}})
                                  .with("strategy.min_chunk_size_m", reference["min_chunk_size_m"])
                                  .with("strategy.hidden_dim", reference["hidden_dim"])
                                  .resolve();
            const ChunkLayout layout(*plan.model, *plan.strategy->as<GeminiOptions>(), reference["ranks"]);
            Json chunks;
            for (const ChunkLayout::Chunk& chunk : layout.chunks)
                chunks.push_back({chunk.size.count(), chunk.used.count()});
            QCOMPARE(layout.chunkSize, Elements(reference["chunk_size"]));
            QVERIFY2(chunks == reference["chunks"], reference["preset"].dump().c_str());
        }
    }

    void badInputNamesItsCause_data() {
        QTest::addColumn<QString>("strategy");
        QTest::addColumn<QString>("cause");
        QTest::newRow("missing GPU") << "{'kind': 'device_map', 'max_memory': {'7': '20GiB'}}"
                                     << "there is no GPU 7";
        QTest::newRow("no unit") << "{'kind': 'device_map', 'max_memory': {'0': '20'}}"
                                 << "has no unit";
        QTest::newRow("module left out") << "{'kind': 'device_map', 'device_map': {'model': 0}}"
                                         << "lm_head";
        QTest::newRow("fraction") << "{'kind': 'colossalai_gemini', 'shard_param_frac': 1.5}"
                                  << "shard_param_frac";
        QTest::newRow("under ZeRO-3")
            << "{'kind': 'deepspeed', 'device_map': 'auto', 'config': {'zero_optimization': {'stage': 3}}}"
            << "ZeRO-3";
        QTest::newRow("heads") << "{'kind': 'megatron', 'tensor_parallel': 3}"
                               << "3 does not divide the 32 attention heads; the nearest that do are 2 or 4";
        QTest::newRow("layers") << "{'kind': 'megatron', 'pipeline_parallel': 3}"
                                << "3 does not divide the 32 layers";
        QTest::newRow("GPUs") << "{'kind': 'megatron', 'tensor_parallel': 4, 'pipeline_parallel': 2}"
                              << "a multiple of 8 GPUs";
    }

    void badInputNamesItsCause() {
        QFETCH(QString, strategy);
        QFETCH(QString, cause);
        const QString refusal = refusalOf(example("device-map-auto").with("strategy", jsonOf(strategy.toStdString())));
        QVERIFY2(refusal.contains(cause), qPrintable(refusal));
    }

    void bitsAndSpillsAreFindings() {
        const Prediction prediction =
            Trial::of(example("device-map-auto").with("strategy.max_memory", jsonOf("{'0': '24gb', 'cpu': '4GiB'}")))
                .prediction;
        QVERIFY(findingOf(prediction, "max_memory_in_bits"));
        QVERIFY(findingOf(prediction, "device_map_spill"));
        QCOMPARE(prediction.layerDevices.back(), "disk");
    }
};

HEADROOM_SUITE(PlacementTest)
#include "placement_test.moc"
