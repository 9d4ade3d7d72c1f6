#include "core/base/json_text.h"
#include "tests/support/real_pytorch.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

using namespace headroom;
using test::dryRun;
using test::findingIn;

/// Trainer under its launchers, with DeepSpeed and Liger.
class FrameworksTest : public QObject {
    Q_OBJECT

    static constexpr std::int64_t parameters = 141'562'880; // of trainer.py's model

    static Json trained(const QStringList& options, const QStringList& launcher, const QStringList& arguments) {
        return dryRun(options,
                      launcher + QStringList{test::dryRunScript("trainer.py"), "--max_length=4096"} + arguments)
            .json();
    }

private slots:
    void initTestCase() {
        if (test::pythonEnvironment().isEmpty())
            QSKIP(test::noPythonReason);
        qputenv("USE_HUB_KERNELS", "NO");
    }

    void neitherWeightsNorDataAreNeeded() {
        const Json prediction = trained({"--gpus", "4xa100-40gb"}, {"accelerate", "launch", "--multi_gpu"}, {});
        const Json& device = prediction["devices"][0];
        QVERIFY(prediction["parameters"] == parameters);
        QCOMPARE(device["ranks"].size(), 4U);
        QVERIFY(device["phases"].contains("evaluate") && device["phases"].contains("save"));
        QVERIFY(findingIn(prediction, "made_up_data").contains("nobody/not-at-hand"));
        QVERIFY(findingIn(prediction, "batch_shapes").contains("2 × 4,096"));
        QVERIFY2(prediction["confidence"]["unchecked"].empty(), prediction["headline"].dump().c_str());
    }

    void shortBatchesAreLengthenedOrElseDoubted() {
        const Json longest = trained({"--gpus", "a100-40gb"}, {"python"}, {"--short"});
        const Json kept = trained({"--gpus", "a100-40gb", "--keep-batches"}, {"python"}, {"--short"});
        QVERIFY(findingIn(longest, "batch_shapes").contains("2 × 4,096"));
        QVERIFY(longest["devices"][0]["at_peak"]["logits"] >= std::int64_t{2} * 4096 * 32000 * 4);
        QVERIFY(kept["headline"].get<std::string>().starts_with("Fits, longest batch not checked"));

        const Json fused = trained({"--gpus", "a100-40gb"}, {"python"}, {"--short", "--liger"});
        QVERIFY(fused["devices"][0]["phases"]["backward"]["peak_allocated_bytes"].get<std::int64_t>() <
                longest["devices"][0]["phases"]["backward"]["peak_allocated_bytes"].get<std::int64_t>() - GiB.count());
    }

    void zeroThreeOffloadsAndDoesNotOverflow() {
        const test::ScratchFolder folder;
        const QString config = folder.write("ds.json", R"({"fp16": {"enabled": true},
            "train_micro_batch_size_per_gpu": "auto",
            "zero_optimization": {"stage": 3, "offload_optimizer": {"device": "cpu"}}})");
        const Json prediction = trained({"--gpus", "8xa100-40gb"}, {"deepspeed"}, {"--deepspeed", config});
        QVERIFY(prediction["parameters"] == parameters);
        QCOMPARE(prediction["devices"][0]["at_peak"].value("optimizer_state", 0), 0);
        QCOMPARE(prediction["hosts"][0]["at_peak"]["optimizer_state"].get<std::int64_t>() >> 20, parameters * 8 >> 20);
    }
};

HEADROOM_SUITE(FrameworksTest)
#include "frameworks_test.moc"
