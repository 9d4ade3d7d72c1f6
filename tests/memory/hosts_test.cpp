#include "core/plan/catalog/overheads.h"
#include "tests/memory/handmade.h"
#include "tests/support/suite.h"

using namespace headroom;
using namespace headroom::test;

class HostsTest : public QObject {
    Q_OBJECT
private slots:
    void everyProcessBuildsTheModelAtOnce() {
        Ledger ledger;
        touch(ledger, 10 * GiB, Category::Parameters, Place::host());
        ledger.enter(Phase::Setup);
        Cluster cluster = bareCards(GiB, 8, 2048);
        const std::vector runs{runOf(ledger, 0, 16384)};
        const Prediction prediction = predictOn(cluster, runs);
        QCOMPARE(prediction.hosts.size(), 1U);
        const HostPrediction& host = prediction.hosts[0];
        QCOMPARE(host.nodes.size(), 2048U);
        QCOMPARE(host.peak, 8 * (10 * GiB + hostProcessOverhead()));
        QCOMPARE(host.peakPhase, Phase::Load);
        QVERIFY(!host.verdict);
        QCOMPARE(prediction.verdict, Verdict::Fits);

        cluster.hostMemory = host.peak;
        QCOMPARE(predictOn(cluster, runs).verdict, Verdict::Tight);
        cluster.hostMemory = host.peak - Bytes(1);
        QCOMPARE(predictOn(cluster, runs).verdict, Verdict::DoesNotFit);
    }

    void pinnedRoundingIsPaddingAndFreedBlocksAreCache() {
        Ledger ledger;
        touch(ledger, GiB, Category::Buffers, Place::pinned());
        take(ledger, 5 * GiB, Category::Gradients, Place::pinned());
        take(ledger, 3 * GiB, Category::Parameters, Place::pageLocked());
        take(ledger, 2 * GiB, Category::OptimizerState, Place::host());
        const HostPrediction host = predictOn(bareCards(GiB), {runOf(ledger)}).hosts.at(0);
        QCOMPARE(host.pinned, 12 * GiB);
        QCOMPARE(host.peak, 14 * GiB + hostProcessOverhead());
        QCOMPARE(host.atPeak[Category::Padding], 3 * GiB);
        QCOMPARE(host.atPeak[Category::AllocatorCache], GiB);
        QCOMPARE(sumOfRows(host.timeline->liveAt(host.timeline->peakMoment())), host.atPeak);
    }

    void nvmeIsJudgedApart() {
        Ledger ledger;
        take(ledger, 100 * GiB, Category::OptimizerState, Place::nvme());
        Cluster cluster = bareCards(GiB, 2);
        cluster.nvme = 150 * GiB;
        const HostPrediction host = predictOn(cluster, {runOf(ledger, 0, 2)}).hosts.at(0);
        QCOMPARE(host.nvme, 200 * GiB);
        QCOMPARE(host.peak, 2 * hostProcessOverhead());
        QCOMPARE(host.verdict, std::optional(Verdict::DoesNotFit));
        QVERIFY(!predictOn(cluster, {runOf(ledger)}).hosts.at(0).verdict);
    }

    void peaksAlignWithinAPhaseButNotAcrossPhases() {
        Ledger saver;
        touch(saver, 4 * GiB, Category::Parameters, Place::host());
        saver.enter(Phase::Save);
        touch(saver, 6 * GiB, Category::Buffers, Place::host());
        Ledger other;
        for (int step = 0; step < 500; ++step)
            touch(other, step == 400 ? 3 * GiB : MiB, Category::Parameters, Place::host());
        take(other, GiB, Category::Gradients, Place::host());

        const Prediction prediction = predictOn(bareCards(GiB, 3, 3), {runOf(saver), runOf(other, 1, 8)});
        QCOMPARE(prediction.hosts.size(), 2U);
        QCOMPARE(prediction.hosts[1].nodes, (std::vector{1, 2}));
        const HostPrediction& host = prediction.hosts[0];
        const Bytes overhead = 3 * hostProcessOverhead();
        QCOMPARE(host.phases.at(0).peak, 10 * GiB + overhead);
        QCOMPARE(host.phases.at(1).peak, 8 * GiB + overhead);
        QCOMPARE(host.atPeak.total(), host.peak);

        const Timeline& timeline = *host.timeline;
        QCOMPARE(timeline.at(timeline.peakMoment()).bytes, host.atPeak);
        Bytes highestInSave;
        for (const TimelinePoint& point : timeline.sample(0, timeline.length(), 2000)) {
            QVERIFY(point.bytes.total() <= host.peak);
            QCOMPARE(sumOfRows(timeline.liveAt(point.moment)), point.bytes);
            if (point.phase == Phase::Save)
                highestInSave = std::max(highestInSave, point.bytes.total());
        }
        QCOMPARE(highestInSave, host.phases.at(1).peak);
    }
};

HEADROOM_SUITE(HostsTest)
#include "hosts_test.moc"
