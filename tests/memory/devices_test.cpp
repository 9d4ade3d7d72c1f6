#include "core/plan/catalog/overheads.h"
#include "core/prediction/text/headline.h"
#include "tests/memory/handmade.h"
#include "tests/support/suite.h"

#include <utility>

using namespace headroom;
using namespace headroom::test;

namespace {

DevicePrediction deviceFor(const Ledger& ledger, Bytes capacity = 80 * GiB) {
    return predictOn(bareCards(capacity), {runOf(ledger)}).devices.at(0);
}

Ledger ledgerTouching(std::initializer_list<int> mebibytes) {
    Ledger ledger;
    for (const int size : mebibytes)
        touch(ledger, size * MiB);
    return ledger;
}

} // namespace

class DevicesTest : public QObject {
    Q_OBJECT
private slots:
    void givesTheFourMeasures() {
        Ledger ledger;
        ledger.allocate({.bytes = 11 * MiB, .padding = MiB, .category = Category::Parameters});
        take(ledger, Bytes(4), Category::Activations);
        take(ledger, 32 * MiB, Category::Workspace);
        take(ledger, Bytes());
        take(ledger, GiB, Category::Parameters, Place::host());
        Cluster cluster = bareCards(GiB);
        cluster.gpus[0].context = 300 * MiB;
        cluster.gpus[0].nccl = 100 * MiB;
        ProcessTrace run = runOf(ledger);
        run.communicatorSizes = {8};

        const DevicePrediction device = predictOn(cluster, {run}).devices.at(0);
        QCOMPARE(device.peak, (Measures{11 * MiB + Bytes(512), 44 * MiB + Bytes(512), 46 * MiB, 446 * MiB}));
        QCOMPARE(device.atPeak.total(), device.peak.total);
        QCOMPARE(device.atPeak[Category::Parameters], 10 * MiB);
        QCOMPARE(device.atPeak[Category::Padding], MiB);
        QCOMPARE(device.atPeak[Category::AllocatorCache], 3 * MiB - Bytes(4));
    }

    void ncclIsPerCommunicatorOfSeveralRanks() {
        Gpu gpu;
        QCOMPARE(overheadOn(gpu, {1}).nccl, Bytes());
        QVERIFY(overheadOn(gpu, {2}).nccl > Bytes());
        QCOMPARE(overheadOn(gpu, {2, 1, 8}).nccl, overheadOn(gpu, {2}).nccl + overheadOn(gpu, {8}).nccl);
        gpu.nccl = MiB;
        QCOMPARE(overheadOn(gpu, {2, 8}).nccl, MiB);
        QCOMPARE(overheadOn(gpu, {}).nccl, Bytes());
    }

    void aPhaseCoversAllItsSpansAndWhatItInherits() {
        Ledger ledger;
        for (const int size : {60, 40}) {
            ledger.enter(Phase::Forward);
            const AllocationId saved = take(ledger, size * MiB);
            ledger.enter(Phase::Backward);
            ledger.free(saved);
        }
        const DevicePrediction device = deviceFor(ledger);
        QCOMPARE(device.phases.size(), 2U);
        QCOMPARE(device.phases[0].peak.allocated, 60 * MiB);
        QCOMPARE(device.phases[0].endAllocated, 40 * MiB);
        QCOMPARE(device.phases[1].peak.tensor, 60 * MiB);
        QCOMPARE(device.phases[1].endAllocated, Bytes());
        QCOMPARE(device.peakPhase, Phase::Forward);
    }

    void theFirstStepIsThePeakOnlyIfReallyHigher() {
        for (const Bytes extra : {Bytes(4), 2 * MiB}) {
            Ledger ledger;
            ledger.enter(Phase::FirstStep);
            touch(ledger, 100 * MiB + extra);
            ledger.enter(Phase::Backward);
            touch(ledger, 100 * MiB);
            const DevicePrediction device = deviceFor(ledger);
            QCOMPARE(device.peakPhase, extra < MiB ? Phase::Backward : Phase::FirstStep);
            QCOMPARE(device.atPeak.total(), device.peak.total);
        }
    }

    void judgesByWhatIsTrulyNeeded() {
        QCOMPARE(deviceFor(ledgerTouching({950}), 1000 * MiB).verdict, Verdict::Fits);
        QCOMPARE(deviceFor(ledgerTouching({952}), 1000 * MiB).verdict, Verdict::Tight);
        QCOMPARE(deviceFor(ledgerTouching({1000}), 1000 * MiB).verdict, Verdict::Tight);
        QCOMPARE(deviceFor(ledgerTouching({1002}), 1000 * MiB).verdict, Verdict::DoesNotFit);
        QCOMPARE(deviceFor(ledgerTouching({490, 500}), 1000 * MiB).verdict, Verdict::Fits);
        const DevicePrediction retried = deviceFor(ledgerTouching({500, 600}), 1000 * MiB);
        QCOMPARE(retried.verdict, Verdict::Fits);
        QCOMPARE(retried.allocatorRetries, 1);
    }

    void theHeadlineTellsCacheFromNeed() {
        const auto said = [](std::initializer_list<int> sizes) {
            return QString::fromStdString(headline(predictOn(bareCards(1000 * MiB), {runOf(ledgerTouching(sizes))})));
        };
        QVERIFY(said({500}).startsWith("Fits: GPU 0 needs 500 MiB of"));
        QVERIFY(said({490, 500}).startsWith("Fits: GPU 0 uses 500 MiB of"));
        QVERIFY(said({490, 500}).endsWith("spare cache takes that to 990 MiB"));
    }

    void fragmentationCanMakeItTight() {
        Ledger ledger = ledgerTouching({480});
        take(ledger, 2 * MiB);
        take(ledger, 500 * MiB);
        QCOMPARE(deviceFor(ledger, 1000 * MiB).verdict, Verdict::Tight);
        QCOMPARE(deviceFor(ledger, 900 * MiB).verdict, Verdict::DoesNotFit);
    }

    void theContextAloneCanFillACard() {
        Cluster cluster = bareCards(100 * MiB);
        cluster.gpus[0].context = 200 * MiB;
        QCOMPARE(predictOn(cluster, {runOf(Ledger())}).verdict, Verdict::DoesNotFit);
    }

    void aFailedRunKeepsItsFiguresWithoutDeadCache() {
        Ledger ledger = ledgerTouching({800});
        ledger.enter(Phase::Setup);
        touch(ledger, 1200 * MiB, Category::Logits);
        ledger.enter(Phase::Save);
        touch(ledger, 1400 * MiB);
        const DevicePrediction device = deviceFor(ledger, 1000 * MiB);
        QCOMPARE(device.peak.reserved, 1400 * MiB);
        QVERIFY(device.outOfMemory);
        QCOMPARE(device.outOfMemory->phase, Phase::Setup);
        QCOMPARE(device.outOfMemory->request.category, Category::Logits);
        QCOMPARE(device.timeline->at(device.outOfMemory->moment).allocated, 1200 * MiB);
    }

    void laterStepsCountWhenTheCacheStillGrows() {
        // Each step's output outlives it. Only in the third step does one land in the large block and split it.
        const auto ledgerOf = [](int stepsBefore) {
            Ledger ledger;
            ledger.enter(Phase::FirstStep);
            AllocationId output = take(ledger, 30 * MiB);
            touch(ledger, 30 * MiB);
            for (int step = 0; step <= stepsBefore; ++step) {
                if (step == stepsBefore)
                    ledger.enter(Phase::Forward);
                const AllocationId scratch = take(ledger, 30 * MiB);
                ledger.free(std::exchange(output, take(ledger, 30 * MiB)));
                ledger.free(scratch);
                touch(ledger, 100 * MiB);
            }
            return ledger;
        };
        QCOMPARE(deviceFor(ledgerOf(0)).peak, deviceFor(ledgerOf(10)).peak);
    }

    void mergesEqualDevicesAndJudgesMixedCardsApart() {
        Cluster cluster = bareCards(GiB, 4, 2);
        cluster.gpus[3].capacity = 100 * MiB;
        const Ledger ledger = ledgerTouching({200});
        const Prediction prediction = predictOn(cluster, {runOf(ledger, 1, 7), runOf(ledger)});
        QCOMPARE(prediction.devices.size(), 2U);
        QCOMPARE(prediction.devices[0].ranks, (std::vector{Rank{0}, Rank{1}, Rank{2}, Rank{4}, Rank{5}, Rank{6}}));
        QCOMPARE(prediction.devices[0].verdict, Verdict::Fits);
        QCOMPARE(prediction.devices[1].ranks, (std::vector{Rank{3}, Rank{7}}));
        QCOMPARE(prediction.verdict, Verdict::DoesNotFit);
    }

    void oneProcessCanHaveSeveralGpus() {
        Ledger ledger = ledgerTouching({20});
        take(ledger, 40 * MiB, Category::Parameters, Place::onGpu(1));
        ProcessTrace run = runOf(ledger);
        run.gpuCount = 2;
        const Prediction prediction = predictOn(bareCards(GiB, 2), {run});
        QCOMPARE(prediction.devices.at(0).peak.allocated, 20 * MiB);
        QCOMPARE(prediction.devices.at(1).peak.allocated, 40 * MiB);
        QCOMPARE(prediction.hosts.at(0).peak, hostProcessOverhead());
    }

    void theTimelineAgreesWithTheFigures() {
        Ledger ledger;
        ledger.allocate({.bytes = 50 * MiB, .padding = KiB, .category = Category::Parameters});
        ledger.enter(Phase::Forward);
        for (int step = 0; step < 3000; ++step)
            touch(ledger, (step == 1234 ? 900 : 1 + step % 37) * MiB);
        const DevicePrediction device = deviceFor(ledger);
        const Timeline& timeline = *device.timeline;

        const std::vector<TimelinePoint> points = timeline.sample(0, timeline.length(), 50);
        QVERIFY(points.size() >= 50 && points.size() <= 80);
        Bytes highest;
        for (const TimelinePoint& point : points) {
            highest = std::max(highest, point.allocated);
            QCOMPARE(point.bytes.total(), point.reserved);
            QCOMPARE(sumOfRows(timeline.liveAt(point.moment)), point.bytes);
        }
        QCOMPARE(highest, device.peak.allocated);
        QCOMPARE(timeline.at(timeline.peakMoment()).bytes, device.atPeak);
        QCOMPARE(timeline.liveAt(timeline.peakMoment()).front().bytes, 900 * MiB);
        QCOMPARE(timeline.spans().back().end, timeline.length());
        QCOMPARE(timeline.sample(10, 20, 50).size(), 10U);
    }
};

HEADROOM_SUITE(DevicesTest)
#include "devices_test.moc"
