#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/evidence/snapshots/snapshot.h"
#include "core/prediction/predict_trace.h"
#include "core/prediction/text/headline.h"
#include "core/prediction/text/prediction_json.h"
#include "core/trace/trace_file.h"
#include "tests/own_run/sample_snapshots.h"
#include "tests/support/paths.h"
#include "tests/support/random_plans.h"
#include "tests/support/suite.h"

using namespace headroom;

class TraceTest : public QObject {
    Q_OBJECT

    /// The figures, and the name of everything that is live at the first GPU's peak.
    static std::string answerOf(const Trace& trace) {
        const Prediction prediction = predictFrom(trace);
        std::string answer = compactJson(predictionJson(prediction));
        const Timeline& timeline = *prediction.devices.front().timeline;
        for (const LiveAllocation& row : timeline.liveAt(timeline.peakMoment()))
            answer += row.module + " " + row.tensor + " " + formatShape(row.shape) + "\n";
        return answer;
    }

    static Trace smallTrace() { return simulate(test::wideLlamaPlan().resolve()); }

    static Trace steadyStepTrace() {
        return own_run::parseSnapshot(test::pickled(test::snapshotOfSteadyStep(test::wideLlamaPlan().resolve())))
            .trace();
    }

    static QString refusalOf(const Json& json) {
        try {
            (void)answerOf(parseTrace(json.dump()));
            return {};
        } catch (const InputError& error) {
            return error.what();
        }
    }

private slots:
    void aSavedTraceGivesTheSameAnswer() {
        std::mt19937 dice(13);
        for (int round = 0; round < 40; ++round) {
            const PlanDocument document = test::randomPlan(dice);
            const Trace trace = simulate(document.resolve()); // the plan and its model are gone after this line
            const std::string text = traceText(trace);
            const Trace again = parseTrace(text);
            QVERIFY2(answerOf(again) == answerOf(trace), document.json().dump().c_str());
            QVERIFY(traceText(again) == text);
        }
    }

    void eachAllocationHasItsRoleAndModule() {
        const Trace trace = parseTrace(traceText(simulate(test::wideLlamaPlan().with("training.dpo", true).resolve())));
        const Ledger& ledger = *trace.processes.front().ledger;
        QCOMPARE(ledger.roles().size(), 2U);
        const std::string answer = answerOf(trace);
        QVERIFY(answer.find("\nmodel.layers.1.mlp.up_proj weight 5632 × 2048\n") != std::string::npos);
        QVERIFY(answer.find("\nreference.model.layers.1.mlp.up_proj weight 5632 × 2048\n") != std::string::npos);
    }

    void aSnapshotBecomesATraceWithItsOwnPeaks() {
        const Prediction simulated = predictFrom(smallTrace());
        const Prediction recorded = predictFrom(parseTrace(traceText(steadyStepTrace())));
        const DevicePrediction& device = recorded.devices.at(0);
        QCOMPARE(recorded.source, TraceSource::Snapshot);
        QVERIFY(recorded.hosts.empty());
        QCOMPARE(device.peakPhase, simulated.devices[0].peakPhase);
        QCOMPARE(device.atPeak[Category::Gradients], simulated.devices[0].atPeak[Category::Gradients]);
        QCOMPARE(device.atPeak.total(), device.peak.total);
        QVERIFY2(headline(recorded).starts_with("Fits, card not checked: "), headline(recorded).c_str());
    }

    void realSnapshotsSaveAsTracesThatReserveWhatTheyDid() {
        const auto folder = test::corpusPath("snapshots");
        if (!folder)
            QSKIP("no corpus");
        const Json index = readJsonFile(*folder / "INDEX.json");
        for (const auto& file : index["files"].items()) {
            const own_run::Snapshot snapshot = own_run::openSnapshot(*folder / file.key());
            const Prediction prediction = predictFrom(parseTrace(traceText(snapshot.trace())));
            const bool ranOut = std::ranges::any_of(
                snapshot.devices, [](const auto& each) { return each.history.failure().has_value(); });
            QVERIFY2((prediction.verdict == Verdict::Fits) == !ranOut, file.key().c_str());
            if (!ranOut)
                QCOMPARE(prediction.devices.at(0).peak.reserved, snapshot.devices[0].history.peak().reserved);
            for (const DevicePrediction& device : prediction.devices)
                for (const TimelinePoint& point : device.timeline->sample(0, device.timeline->length(), 100))
                    QVERIFY2(point.bytes[Category::AllocatorCache] >= Bytes(), file.key().c_str());
        }
    }

    void aRecordingThatBeganMidRunStartsAtWhatWasInUse() {
        const auto folder = test::corpusPath("snapshots");
        if (!folder)
            QSKIP("no corpus");
        const own_run::Snapshot snapshot = own_run::openSnapshot(*folder / "cs336-medium-ctx512-training.pickle");
        const Prediction prediction = predictFrom(snapshot.trace());
        QCOMPARE(prediction.devices.at(0).timeline->at(0).tensor, snapshot.devices[0].history.levelAt(0).requested);
    }

    void otherHardwareGetsItsOwnVerdict() {
        const Trace trace = smallTrace();
        Cluster smaller = trace.hardware;
        smaller.gpus[0].capacity = GiB;
        QCOMPARE(verdictText(predictFrom(onHardware(trace, smaller))), "Does not fit");
        Cluster older = trace.hardware;
        older.gpus[0].computeCapability = {7, 0};
        QCOMPARE(verdictText(predictFrom(onHardware(trace, older))), "Fits, kernels not checked");
        Cluster more = trace.hardware;
        more.nodes = 2;
        QVERIFY_THROWS_EXCEPTION(InputError, (void)onHardware(trace, more));

        const Prediction ofRank = predictFrom(onHardware(steadyStepTrace(), more));
        QCOMPARE(verdictText(ofRank), "Fits");
        QVERIFY(!ofRank.devices.at(0).atPeak[Category::Nccl].isZero());
    }

    void aDamagedTraceIsRefusedWithItsKey() {
        const Json good = parseJson(traceText(smallTrace()));
        const std::tuple<const char*, Json, const char*> damages[] = {
            {"/format", 2, "format: 2 is newer than this release"},
            {"/source", "oracle", "source: \"oracle\" is not known"},
            {"/processes/0/ranks/0/1", 1, "processes.0.ranks.0.1"},
            {"/processes/0/stages/0/events/0", -7,
             "processes.0.stages.0.events.0: frees allocation 6, which is not live"},
            {"/processes/0/stages/0/events/0", 1 << 30, "processes.0.stages.0.events.0"},
            {"/processes/0/tensors/3/2", 9999, "processes.0.tensors.3"},
            {"/processes/0/roles/0/modules/2/0", 2, "processes.0.roles.0.modules.2"}};
        for (const auto& [pointer, value, message] : damages) {
            Json bad = good;
            bad[Json::json_pointer(pointer)] = value;
            QVERIFY2(refusalOf(bad).startsWith(message), qPrintable(refusalOf(bad)));
        }
    }

    void noChangedValueCrashesAPrediction() {
        std::mt19937 dice(7);
        const Json values[] = {0, 1, -1, 7, 1 << 20, std::int64_t{1} << 53, "host", "forward", nullptr, true};
        for (const Trace& trace : {smallTrace(), steadyStepTrace()}) {
            const Json good = parseJson(traceText(trace));
            int refused = 0;
            for (int round = 0; round < 100; ++round) {
                Json bad = good;
                Json* value = round % 4 == 0 ? &bad : &bad["processes"][0];
                while (value->is_structured() && !value->empty())
                    value = &*std::next(value->begin(), static_cast<std::ptrdiff_t>(dice() % value->size()));
                *value = values[dice() % std::size(values)];
                refused += refusalOf(bad).isEmpty() ? 0 : 1;
            }
            QVERIFY(refused > 20 && refused < 100);
        }
    }
};

HEADROOM_SUITE(TraceTest)
#include "trace_test.moc"
