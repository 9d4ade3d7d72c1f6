#include "core/whatif/advice/advise.h"
#include "tests/support/examples.h"
#include "tests/support/reference_cases.h"
#include "tests/support/suite.h"

#include <algorithm>

using namespace headroom;

using namespace headroom::test;

#define COMPARE_WITHIN(actual, expected, share)                                                                        \
    QVERIFY2(std::abs((actual) / (expected)-1) <= (share), qPrintable(QString("%1, not %2").arg(actual).arg(expected)))

/// The answers to five public out-of-memory threads, which docs/five-answers.md walks through.
class ThreadsTest : public QObject {
    Q_OBJECT

    static constexpr double exactly = 0.005;
    static constexpr double about = 0.1;

    static Prediction answer(const char* name) { return Trial::of(example(name)).prediction; }
    static double allocatedIn(const Prediction& prediction, Phase phase) {
        return gibibytes(figuresOf(prediction.devices.front(), phase).peak.allocated);
    }

private slots:
    void llamaOnOneCardFillsItDuringSetUp() {
        const Prediction prediction = advised(example("llama-zero2-1-gpu")).prediction;
        QCOMPARE(prediction.verdict, Verdict::DoesNotFit);
        COMPARE_WITHIN(ratio(figuresOf(prediction.devices.front(), Phase::Setup).endAllocated, MiB), 38590.52, exactly);
        QVERIFY(findingOf(prediction, "master_weights_on_one_gpu"));
    }

    void llamaOnFourCardsFailsInTheStep() {
        const Prediction prediction = advised(example("llama-zero2-4-gpus")).prediction;
        QCOMPARE(prediction.verdict, Verdict::DoesNotFit);
        QCOMPARE(prediction.devices.front().peakPhase, Phase::Optimizer);
        QVERIFY(findingOf(prediction, "peak_in_optimizer"));
        QVERIFY(findingOf(prediction, "settings_that_fit"));
    }

    void llamaWithOffloadNeedsALargeHost() {
        const Prediction prediction = answer("llama-zero2-offload");
        QCOMPARE(prediction.verdict, Verdict::Fits);
        QVERIFY(prediction.hosts.front().peak >= 100 * GiB);
    }

    void llamaOnEightV100s() { COMPARE_WITHIN(allocatedIn(answer("llama-zero2-8-v100"), Phase::Optimizer), 27, about); }

    void geminiOnOneCardFailsDuringSetUp() {
        const auto failure = answer("llama-gemini-1-gpu").devices.front().outOfMemory;
        QVERIFY(failure && failure->phase == Phase::Setup);
    }

    void geminiFitsLlama30BOnTheGpus() {
        const Prediction prediction = answer("llama-30b-gemini");
        for (const DevicePrediction& device : prediction.devices)
            QCOMPARE(device.verdict, Verdict::Fits);
        QVERIFY(prediction.hosts.front().phases.front().peak > bytesOf(prediction.parameters, DType::Fp16) * 2);
    }

    void chunkPaddingPutsGeminiAboveZero2() {
        const Prediction gemini = advised(example("llama2-gemini")).prediction;
        COMPARE_WITHIN(gibibytes(gemini.devices.front().peak.allocated -
                                 answer("llama2-lowlevelzero").devices.front().peak.allocated),
                       2.4, about);
        QVERIFY(findingOf(gemini, "chunk_padding") && findingOf(gemini, "chunk_padding")->fix);
    }

    void withFewActivationsGeminiIsLower() {
        const Prediction zero = answer("unet-lowlevelzero");
        QCOMPARE(zero.devices.front().peakPhase, Phase::Optimizer);
        QVERIFY(answer("unet-gemini").devices.front().peak.allocated < zero.devices.front().peak.allocated);
    }

    void glmNeedsOffloadOrSixteenCards() {
        QCOMPARE(answer("glm-no-offload").verdict, Verdict::DoesNotFit);
        const Prediction offloaded = answer("glm-offload-40gb");
        QVERIFY(offloaded.verdict != Verdict::DoesNotFit);
        COMPARE_WITHIN(allocatedIn(offloaded, Phase::Backward), 22, about);
        COMPARE_WITHIN(allocatedIn(offloaded, Phase::Setup), 36.8, exactly);
        COMPARE_WITHIN(allocatedIn(answer("glm-16-gpus"), Phase::Optimizer), 29.9, about);
    }

    void glmIsLargerThanA16GbCard() {
        const Prediction prediction = answer("glm-offload-16gb");
        QCOMPARE(prediction.verdict, Verdict::DoesNotFit);
        COMPARE_WITHIN(gibibytes(prediction.devices.front().atPeak[Category::Parameters]), 18.4, exactly);
    }

    void glmRunsOutOfHostMemory() {
        QCOMPARE(answer("glm-stage3-small-host").hosts.front().verdict, Verdict::DoesNotFit);
        const Prediction mixed = advised(example("glm-mixed-cards")).prediction;
        QCOMPARE(mixed.hosts.front().verdict, Verdict::DoesNotFit);
        QVERIFY(findingOf(mixed, "host_load"));
        QVERIFY(findingOf(mixed, "mixed_cards"));
    }

    void apexPaddingIsASawtooth() {
        for (const auto& [name, gigabytes] :
             {std::pair("apex-cap-125", 10.96), {"apex-cap-300", 20.47}, {"apex-cap-385", 1.12}}) {
            const Prediction prediction = advised(example(name)).prediction;
            const Timeline& timeline = *prediction.devices.front().timeline;
            COMPARE_WITHIN(
                static_cast<double>(timeline.at(timeline.spans().back().begin).bytes[Category::Padding].count()) / 1e9,
                gigabytes, exactly);
            const Finding* finding = findingOf(prediction, "bucket_utilization");
            QCOMPARE(finding != nullptr, gigabytes > 10);
            QVERIFY(finding == nullptr || finding->fix->peakAfter < finding->fix->peakBefore - 8 * GiB);
        }
    }

    void aDeviceMapCountsOnlyWeights() {
        const Prediction automatic = answer("device-map-auto");
        QCOMPARE(automatic.verdict, Verdict::Fits);
        for (const auto& [gpu, layers] : {std::pair("0", 7), {"1", 9}, {"2", 9}, {"3", 7}})
            QCOMPARE(std::count(automatic.layerDevices.begin(), automatic.layerDevices.end(), gpu), layers);
        const Prediction sequential = advised(example("device-map-sequential")).prediction;
        QCOMPARE(sequential.verdict, Verdict::DoesNotFit);
        QCOMPARE(sequential.layerDevices, std::vector<std::string>(32, "0"));
        QCOMPARE(findingOf(sequential, "device_map_ignores_training")->fix->verdictAfter, Verdict::Fits);
    }
};

HEADROOM_SUITE(ThreadsTest)
#include "threads_test.moc"
