#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/engine/predict.h"
#include "core/evidence/snapshots/line_up.h"
#include "core/evidence/snapshots/snapshot_report.h"
#include "tests/own_run/sample_snapshots.h"
#include "tests/support/paths.h"
#include "tests/support/program.h"
#include "tests/support/suite.h"

#include <algorithm>

using namespace headroom;

class SnapshotTest : public QObject {
    Q_OBJECT

    static own_run::Snapshot parse(const Json& json) { return own_run::parseSnapshot(test::pickled(json)); }

    static QString refusal(const std::string& bytes) {
        try {
            own_run::parseSnapshot(bytes);
            return {};
        } catch (const InputError& error) {
            return error.what();
        }
    }

    /// Addresses and sizes are in MiB.
    static Json event(const char* action, std::int64_t address, std::int64_t size, Phase phase = Phase::Setup,
                      int time = 0) {
        return {{"action", action},
                {"addr", address * MiB.count()},
                {"size", size * MiB.count()},
                {"time_us", time},
                {"frames", test::framesDuring(phase)}};
    }

    /// Its blocks' sizes, negative for gaps.
    static Json segment(std::int64_t address, std::initializer_list<std::int64_t> sizes, int device = 0) {
        Json blocks = Json::array();
        std::int64_t total = 0;
        for (const std::int64_t size : sizes) {
            blocks.push_back(
                {{"size", std::abs(size) * MiB.count()}, {"state", size < 0 ? "inactive" : "active_allocated"}});
            total += std::abs(size);
        }
        return {{"device", device},
                {"address", address * MiB.count()},
                {"total_size", total * MiB.count()},
                {"blocks", blocks}};
    }

    static Json snapshotOf(const std::vector<Json>& segments, const std::vector<Json>& trace) {
        return {{"segments", segments}, {"device_traces", Json::array({trace})}};
    }

    static QString stepsOf(const own_run::SnapshotDevice& device) {
        QStringList steps;
        for (const own_run::RecordedStep& step : device.steps) {
            steps << QString();
            for (const PhaseSpan& span : step.spans)
                steps.back() += labelOf(span.phase).front();
        }
        return steps.join(' ');
    }

    static void checkSegmentsAddUp(const own_run::DeviceHistory& history, Moment moment) {
        own_run::RecordedLevel sum;
        for (const own_run::RecordedSegment& each : history.segmentsAt(moment)) {
            sum.reserved += each.size;
            for (const own_run::RecordedBlock& block : each.blocks)
                sum.requested += block.requested;
        }
        QCOMPARE(sum.reserved, history.levelAt(moment).reserved);
        QCOMPARE(sum.requested, history.levelAt(moment).requested);
    }

private slots:
    void realSnapshotsGiveTheirPeaksAndReplayExactly() {
        const auto folder = test::corpusPath("snapshots");
        if (!folder)
            QSKIP("no corpus");
        const Json index = readJsonFile(*folder / "INDEX.json");
        for (const auto& file : index["files"].items()) {
            const own_run::Snapshot snapshot = own_run::openSnapshot(*folder / file.key());
            QCOMPARE(snapshot.devices.size(), file.value()["devices"].size());
            for (std::size_t number = 0; number < snapshot.devices.size(); ++number) {
                const Json& expected = file.value()["devices"][number];
                const own_run::DeviceHistory& history = snapshot.devices[number].history;
                QCOMPARE(history.peak().requested, Bytes(expected["peak_allocated_bytes"]));
                QCOMPARE(history.peak().reserved, Bytes(expected["peak_reserved_bytes"]));
                QCOMPARE(history.levelAt(0).requested, Bytes(expected["initial_allocated_bytes"]));
                QCOMPARE(history.startsEmpty(), expected["starts_empty"].get<bool>());
                QCOMPARE(history.recorded().expandable, expected["expandable_segments"].get<bool>());
                QCOMPARE(snapshot.devices[number].replayedPeakReserved, history.peak().reserved);
                QVERIFY(history.isComplete());
                for (const Moment moment :
                     {Moment{0}, history.length() / 2, history.peakMoment(), history.length() - 1})
                    checkSegmentsAddUp(history, moment);
            }
        }
    }

    void aTraceThatStartsMidRunIsWorkedBack() {
        const own_run::Snapshot snapshot = parse(
            snapshotOf({segment(100, {10, -30}), segment(200, {50})},
                       {event("free_requested", 110, 30), event("free_completed", 110, 30),
                        event("segment_free", 300, 20), event("segment_alloc", 200, 50), event("alloc", 200, 50)}));
        const own_run::DeviceHistory& history = snapshot.devices.front().history;
        QCOMPARE(history.levelAt(0).requested, 40 * MiB);
        QCOMPARE(history.levelAt(0).reserved, 60 * MiB);
        QCOMPARE(history.peak().requested, 60 * MiB);
        QCOMPARE(history.peak().reserved, 90 * MiB);
        QCOMPARE(snapshot.devices.front().replayedPeakReserved, 90 * MiB);
        QCOMPARE(snapshot.stacks->origin(history.liveAt(history.peakMoment()).front().block.stack),
                 "load (model.py:7)");
        QCOMPARE(own_run::gapsIn(history.segmentsAt(history.peakMoment()).front()).largest, 30 * MiB);
        for (Moment moment = 0; moment < history.length(); ++moment)
            checkSegmentsAddUp(history, moment);
    }

    void theReplayIsTheModelsOwnAnswer() {
        // No real allocator takes 64 MiB for a request of 12.
        const own_run::Snapshot snapshot =
            parse(snapshotOf({segment(0, {12, -52})}, {event("segment_alloc", 0, 64), event("alloc", 0, 12)}));
        QCOMPARE(snapshot.devices.front().replayedPeakReserved, 12 * MiB);
    }

    void ofTwoEqualBlocksTheReplayTakesTheLowerAddress() {
        // The driver gave the second segment the lower address. Only if that one is reused does the first become whole.
        const own_run::Snapshot snapshot =
            parse(snapshotOf({segment(100, {20}), segment(0, {8, 12})},
                             {event("segment_alloc", 100, 20), event("alloc", 100, 8), event("alloc", 108, 12),
                              event("segment_alloc", 0, 20), event("alloc", 0, 8), event("alloc", 8, 12),
                              event("free_completed", 108, 12), event("free_completed", 8, 12), event("alloc", 8, 12),
                              event("free_completed", 100, 8), event("alloc", 100, 20)}));
        QCOMPARE(snapshot.devices.front().replayedPeakReserved, 40 * MiB);
    }

    void theReplayFollowsTheRecordedRounding() {
        Json json = snapshotOf({segment(0, {80})}, {event("segment_alloc", 0, 80), event("alloc", 0, 66)});
        json["allocator_settings"] = {{"max_split_size", -1}, {"roundup_power2_divisions", {{"64", 4}}}};
        QCOMPARE(parse(json).devices.front().replayedPeakReserved, 80 * MiB);
    }

    void theOldestLayoutIsAListOfSegments() {
        Json old = segment(0, {4, -16}, 3);
        old["blocks"][0]["history"] =
            Json::array({{{"addr", 0}, {"real_size", 3'000'000}, {"frames", test::framesDuring(Phase::Forward)}}});
        const own_run::Snapshot snapshot = parse(Json::array({old, segment(0, {20}, 1)}));
        QCOMPARE(snapshot.devices.size(), 2U);
        const own_run::SnapshotDevice& device = snapshot.devices.back();
        QCOMPARE(device.index(), 3);
        QCOMPARE(device.history.peak().requested, Bytes(3'000'000));
        QCOMPARE(snapshot.stacks->origin(device.history.liveAt(0).front().block.stack), "forward (model.py:7)");
        QVERIFY(own_run::snapshotNotes(snapshot, device).front().starts_with("There is no trace"));
    }

    void expandableSegmentsGrowAndGetHoles() {
        const own_run::Snapshot snapshot = parse(snapshotOf(
            {segment(40, {20})},
            {event("segment_map", 0, 40), event("alloc", 0, 40), event("segment_map", 40, 20), event("alloc", 40, 20),
             event("free_completed", 0, 40), event("segment_unmap", 0, 40), event("oom", 0, 900)}));
        const own_run::SnapshotDevice& device = snapshot.devices.front();
        QCOMPARE(device.history.segmentsAt(device.history.peakMoment()).size(), 1U);
        QCOMPARE(device.history.segmentsAt(device.history.peakMoment()).front().size, 60 * MiB);
        QCOMPARE(device.replayedPeakReserved, 60 * MiB);
        QVERIFY(own_run::snapshotNotes(snapshot, device).front().find("asked for 900 MiB") != std::string::npos);
    }

    void aTraceWithAHoleSaysSo() {
        const own_run::Snapshot snapshot =
            parse(snapshotOf({segment(0, {-20})}, {event("segment_alloc", 0, 20), event("alloc", 0, 20)}));
        QVERIFY(!snapshot.devices.front().history.isComplete());
        QCOMPARE(snapshot.devices.front().history.peak().requested, 20 * MiB);
    }

    void aFusedOptimizerShowsByItsMarks() {
        std::vector<Json> trace{event("segment_alloc", 0, 20)};
        for (int pass = 0; pass < 4; ++pass)
            trace.insert(trace.end(), {event("alloc", 0, 4, Phase::Forward, 10 * pass),
                                       event("alloc", 4, 4, Phase::Backward, 10 * pass + 1),
                                       event("free_completed", 0, 4, Phase::Setup, 10 * pass + 2),
                                       event("free_completed", 4, 4, Phase::Setup, 10 * pass + 6)});
        Json json = snapshotOf({segment(0, {-20})}, trace);
        QCOMPARE(stepsOf(parse(json).devices.front()), "S FB FB FB FB");
        for (const int time : {14, 15, 34, 35})
            json["external_annotations"].push_back(
                {{"name", "Optimizer.step#AdamW.step"}, {"stage", time % 2 == 0 ? "START" : "END"}, {"time_us", time}});
        const own_run::Snapshot marked = parse(json);
        QCOMPARE(stepsOf(marked.devices.front()), "S FBFBO FBFBO");
        QVERIFY(marked.devices.front().steps[1].isFirst && !marked.devices.front().steps[2].isFirst);
    }

    void aRunThatFollowsThePlanLinesUpWithIt() {
        const Plan plan = test::wideLlamaPlan().resolve();
        const Prediction prediction = predict(plan);
        const own_run::Snapshot snapshot = parse(test::snapshotOfSteadyStep(plan));
        const own_run::SnapshotDevice& device = snapshot.devices.front();
        QCOMPARE(stepsOf(device), "FBFBO");

        const std::vector<own_run::StepRow> rows = own_run::compareSteps(device, &prediction.devices.front());
        QCOMPARE(rows.size(), 3U);
        for (const own_run::StepRow& row : rows) // they differ by the rounding of blocks
            QVERIFY2(std::abs(row.difference().value()) < 0.01, row.label.c_str());
        const std::vector<own_run::LinedUpPoint> points =
            own_run::lineUp(device.steps.front(), *prediction.devices.front().timeline, 10'000);
        const auto near = std::count_if(points.begin(), points.end(), [&](const own_run::LinedUpPoint& point) {
            return std::abs(ratio(point.allocated, device.history.levelAt(point.moment).requested) - 1) < 0.03;
        });
        QVERIFY(points.size() > 500 && near > 0.9 * points.size());

        // A first step that ends in its forward pass is not set beside the plan's optimizer step.
        const own_run::RecordedStep unfinished{1, true, {device.steps.front().spans.front()}};
        const Bytes reached = own_run::lineUp(unfinished, *prediction.devices.front().timeline, 100).back().allocated;
        QVERIFY(reached > bytesOf(prediction.parameters, DType::Bf16) &&
                reached < 3 * bytesOf(prediction.parameters, DType::Bf16));
    }

    void progressRisesAndCancelStops() {
        const std::string bytes = test::pickled(snapshotOf({segment(0, {20})}, {}));
        std::vector<double> shares;
        own_run::parseSnapshot(bytes, [&](double share) {
            shares.push_back(share);
            return true;
        });
        QVERIFY(shares.size() > 1 && std::is_sorted(shares.begin(), shares.end()) && shares.back() <= 1);
        QVERIFY_EXCEPTION_THROWN(own_run::parseSnapshot(bytes, [](double) { return false; }), own_run::Cancelled);
    }

    void otherFilesAreRefusedWithTheCause() {
        QCOMPARE(refusal(""), "is empty");
        QVERIFY(refusal("PK\x03\x04").contains("torch.save"));
        QVERIFY(refusal(test::pickled({{"weights", 1}})).contains("no \"segments\""));
        QVERIFY(refusal(test::pickled(snapshotOf({}, {}))).contains("holds no GPU memory"));
        QVERIFY(refusal(test::pickled(snapshotOf({}, {event("alloc", 0, -1)})))
                    .contains("in the trace of GPU 0, size cannot be -1048576"));
        QVERIFY(refusal(test::pickled(snapshotOf({}, {{{"action", "alloc"}, {"addr", "here"}}})))
                    .contains("addr should be a whole number"));
    }

    void oneLongListNamedManyTimesIsRefused() {
        std::string block;
        test::appendPickled(block, test::jsonOf("{'size': 0, 'state': 'inactive'}"));
        std::string bytes =
            block + "\x94" + "0](}(X\7" + std::string(3, '\0') + "addressK" + '\1' + "U\x0atotal_sizeK\1U\6blocks](";
        for (int index = 0; index < 5000; ++index)
            bytes += std::string("h\0", 2);
        bytes += "eu\x94";
        for (int index = 0; index < 5000; ++index)
            bytes += "h\1";
        QVERIFY2(refusal(bytes + "e.").contains("over and over"), qPrintable(refusal(bytes + "e.")));
    }

    void anOversizedFileIsRefusedUnread() {
        const test::ScratchFolder folder;
        const std::string file = folder.write("huge.pickle", "\x80\x04").toStdString();
        std::filesystem::resize_file(file, own_run::largestSnapshot.count() + 1);
        try {
            own_run::openSnapshot(file);
            QFAIL("it was read");
        } catch (const InputError& error) {
            QVERIFY(error.cause().starts_with("is larger than the limit of 2.00 GiB"));
        }
    }

    void noChangedByteCrashesIt() {
        const std::string bytes =
            test::pickled(snapshotOf({segment(100, {10, -30}), segment(200, {50})},
                                     {event("free_completed", 110, 30), event("segment_unmap", 300, 20),
                                      event("segment_alloc", 200, 50), event("alloc", 200, 50, Phase::Forward)}));
        int read = 0;
        for (std::size_t place = 0; place < bytes.size(); ++place) {
            for (const int change : {0x01, 0x40}) {
                std::string changed = bytes;
                changed[place] = static_cast<char>(changed[place] ^ change);
                try {
                    read += own_run::snapshotText(own_run::parseSnapshot(changed)).empty() ? 0 : 1;
                } catch (const InputError& error) {
                    QVERIFY(!error.cause().empty());
                }
            }
        }
        QVERIFY(read > 100);
    }
};

HEADROOM_SUITE(SnapshotTest)
#include "snapshot_test.moc"
