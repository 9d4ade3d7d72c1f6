#include "tests/app/own_files.h"
#include "tests/own_run/sample_snapshots.h"
#include "tests/support/paths.h"
#include "tests/support/suite.h"

using namespace headroom;
using test::runHeadroom;

class TraceCommandsTest : public QObject {
    Q_OBJECT

    static QString traceOfPlan(const test::OwnFiles& files) {
        runHeadroom({"predict", files.plan(), "--save-trace", files.filePath("run.trace")});
        return files.filePath("run.trace");
    }

    static QString snapshotIn(const test::OwnFiles& files) {
        return files.write("run.pickle", test::pickled(test::snapshotOfSteadyStep(test::wideLlamaPlan().resolve())));
    }

    static QString traceOfSnapshot(const test::OwnFiles& files, const QStringList& options = {}) {
        runHeadroom(QStringList{"snapshot", snapshotIn(files), "--save-trace", files.filePath("real.trace")} + options);
        return files.filePath("real.trace");
    }

    static Json predicted(const QStringList& arguments) {
        return runHeadroom(QStringList{"predict", "--json"} + arguments).json();
    }

    static void changeTrace(const QString& file, const char* pointer, const Json& value) {
        Json json = readJsonFile(file.toStdString());
        json[Json::json_pointer(pointer)] = value;
        writeFileAtomically(file.toStdString(), json.dump());
    }

    static void verifyRefused(const QStringList& arguments, const QString& cause) {
        const test::ProgramResult result = runHeadroom(arguments);
        QVERIFY2(result.exitCode == 2 && result.messages.contains(cause),
                 qPrintable(arguments.join(' ') + ": " + result.messages));
    }

private slots:
    void aTraceAnswersAsItsPlanDid() {
        const test::OwnFiles files;
        const QString trace = files.filePath("run.trace");
        for (const QString& plan :
             {files.plan(), QString(test::sourcePath("resources/examples/apex-cap-125.json").c_str())}) {
            const test::ProgramResult first = runHeadroom({"predict", plan, "--json", "--save-trace", trace});
            const test::ProgramResult again = runHeadroom({"predict", trace, "--json"});
            QCOMPARE(again.output, first.output);
            QCOMPARE(again.exitCode, first.exitCode);
            QCOMPARE(runHeadroom({"predict", trace}).output, runHeadroom({"predict", plan}).output);
        }
        QVERIFY(runHeadroom({"predict", trace}).output.contains("Fix: "));
    }

    void savingReplacesOnlyAnEarlierTrace() {
        const test::OwnFiles files;
        const QString trace = traceOfPlan(files);
        const QString notes = files.write("notes.txt", "mine");
        QCOMPARE(runHeadroom({"predict", files.plan(), "--save-trace", trace}).exitCode, 0);
        verifyRefused({"predict", files.plan(), "--save-trace", notes}, "add --force");
        verifyRefused({"predict", files.plan(), "--save-trace", snapshotIn(files)}, "add --force");
        QCOMPARE(runHeadroom({"predict", files.plan(), "--save-trace", notes, "--force"}).exitCode, 0);

        const QString kept = "was left as it is; write to another file";
        for (const char* input : {"plan.json", "zero.json", "model/config.json"})
            verifyRefused({"predict", files.plan(), "--save-trace", files.filePath(input), "--force"}, kept);
        verifyRefused({"predict", files.filePath("run.yml"), "--gpus", "2xa10", "--save-trace",
                       files.filePath("zero.json"), "--force"},
                      kept);
        verifyRefused({"predict", trace, "--save-trace", trace, "--force"}, kept);
        verifyRefused({"snapshot", snapshotIn(files), "--save-trace", snapshotIn(files), "--force"}, kept);
        verifyRefused({"export", trace, "--to", "deepspeed", "-o", trace, "--force"}, kept);
        verifyRefused({"import", trace, "-o", trace, "--force"}, kept);
    }

    void aTraceHoldsNoCredentialOrFolder() {
        const test::OwnFiles files;
        files.edit("model/config.json", "{", "{\"_name_or_path\": \"" + files.path() + "\", ");
        files.edit("zero.json", "{\n", "{\"comet\": {\"api_key\": \"FAKE10dddd\"},\n");
        files.edit("run.yml", "base_model: model", "base_model: " + files.filePath("model"));
        QCOMPARE(runHeadroom({"import", files.filePath("run.yml"), "--gpus", "2xa10", "-o", files.plan(), "--force"})
                     .exitCode,
                 0);
        files.setInPlan("cluster.gpus.0", {{"preset", "v100-32gb"}, {"count", 2}, {"name", "ours token=FAKE11"}});
        files.setInPlan("notes", "https://me:FAKE12@a.example/x");
        const QString trace = traceOfPlan(files);
        const QString text = files.read("run.trace");
        QVERIFY(text.contains("bf16_unsupported") && text.contains("ours token="));
        QVERIFY(!text.contains("FAKE") && !text.contains(files.path()));

        changeTrace(trace, "/hardware/gpus/0/name", "token=FAKE13"); // as someone else may have written it
        QCOMPARE(runHeadroom({"report", trace, "-o", files.filePath("report.json")}).exitCode, 0);
        QVERIFY(!files.read("report.json").contains("FAKE"));
    }

    void otherHardwareIsJudgedWithoutSimulating() {
        const test::OwnFiles files;
        files.setInPlan("cluster.nodes", 2);
        const QString trace = traceOfPlan(files);
        changeTrace(trace, "/plan/training/micro_batch", 64);
        const Json before = predicted({files.plan()});
        const Json after = predicted({trace, "--gpus", "a100-80gb", "--host-memory", "64GiB"});
        QVERIFY(after["devices"][0]["gpu"] == "A100 80GB" && after["hosts"][0]["nodes"].size() == 2);
        QVERIFY(after["hosts"][0]["capacity_bytes"] == (64 * GiB).count());
        QVERIFY(after["devices"][0]["peak_tensor_bytes"] == before["devices"][0]["peak_tensor_bytes"]);
        QVERIFY(after == predicted({trace, "--gpus", "4xa100-80gb", "--host-memory", "64GiB"}));
        QCOMPARE(runHeadroom({"predict", trace, "--host-memory", "1MiB"}).exitCode, 1);
        QVERIFY(runHeadroom({"predict", trace, "--gpus", "v100-32gb", "--json"}).output.contains("bf16_unsupported"));

        const QString moved = files.filePath("moved.trace");
        const Json whileSaving = predicted({trace, "--gpus", "h100-80gb", "--save-trace", moved});
        QVERIFY(predicted({moved}) == whileSaving);
        QVERIFY(runHeadroom({"import", moved, "--json"}).output.contains("h100-80gb"));
        verifyRefused({"predict", trace, "--gpus", "8xa10"}, "--gpus: the trace is of a run on 4 GPUs, not 8");
        verifyRefused({"predict", trace, "--set", "micro_batch=2"}, "--set: cannot apply to a trace");
        verifyRefused({"predict", trace, files.filePath("zero.json")}, "replayed without other files");
    }

    void aPlacementForOtherCardsIsNotTrusted() {
        const test::OwnFiles files;
        for (const char* strategy :
             {R"({"kind": "device_map"})", R"({"kind": "colossalai_gemini", "placement_policy": "auto"})"}) {
            files.setInPlan("strategy", parseJson(strategy));
            const QString headline = runHeadroom({"predict", traceOfPlan(files), "--gpus", "a100-40gb"}).output;
            QVERIFY2(headline.contains("placement not checked"), qPrintable(headline));
            QVERIFY(QFile::remove(files.filePath("run.trace")));
        }
    }

    void aSnapshotTakesItsCardsOrSaysThatTheyAreAGuess() {
        const test::OwnFiles files;
        const QString trace = traceOfSnapshot(files);
        const Json guessed = predicted({trace});
        QVERIFY(guessed["headline"].get<std::string>().starts_with("Fits, card not checked"));
        QVERIFY(guessed["source"] == "snapshot" && guessed["hosts"].empty() && guessed["parameters"].is_null());
        const Json named = predicted({trace, "--gpus", "h100-80gb"});
        QVERIFY(named["confidence"]["unchecked"].empty());
        verifyRefused({"predict", trace, "--host-memory", "64GiB"}, "records only GPUs");
        QVERIFY(predicted({traceOfSnapshot(files, {"--gpus", "h100-80gb"})}) == named);
        QVERIFY(predicted({traceOfSnapshot(files, {"--plan", files.plan()})})["devices"][0]["gpu"] ==
                predicted({files.plan()})["devices"][0]["gpu"]);
        verifyRefused({"snapshot", snapshotIn(files), "--gpus", "a10"}, "goes with --save-trace");
    }

    void commandsThatNeedAPlanTakeTheTraces() {
        const test::OwnFiles files;
        const QString withPlan = traceOfPlan(files);
        const QString without = traceOfSnapshot(files);
        for (const QStringList& command : {QStringList{"import"},
                                           {"search"},
                                           {"sweep", "--vary", "micro_batch=1,2"},
                                           {"export", "--to", "deepspeed"}}) {
            const test::ProgramResult result = runHeadroom(command + QStringList{withPlan});
            QVERIFY2(result.exitCode == 0, qPrintable(result.messages));
            verifyRefused(command + QStringList{without}, "is a trace that has no plan");
        }
    }

    void comparisonsAndReportsShowTheTracesOwnFigures() {
        const test::OwnFiles files;
        const QString trace = traceOfPlan(files);
        const QString real = traceOfSnapshot(files);
        changeTrace(trace, "/plan/training/micro_batch", 64);
        changeTrace(trace, "/plan/notes", "token=FAKE14"); // so that a report has to clean the plan
        const Json compared = runHeadroom({"compare", files.plan(), trace, real, "--json"}).json();
        QVERIFY(compared["changes"][0]["gpu"]["change_bytes"] == 0 && compared["changes"][1]["host"].is_null());
        QVERIFY(compared["differences"][0]["values"] == Json({"simulation", "simulation", "snapshot"}));
        QVERIFY(compared["differences"].back()["values"] == Json({4, 64, nullptr}));
        QVERIFY(runHeadroom({"compare", real, real}).output.contains("no settings to compare"));

        for (const QString suffix : {"html", "pdf", "md", "csv", "svg", "png", "json"}) {
            QCOMPARE(runHeadroom({"report", real, "-o", files.filePath("real." + suffix)}).exitCode, 0);
            QCOMPARE(runHeadroom({"report", real, trace, files.plan(), "-o", files.filePath("all." + suffix)}).exitCode,
                     0);
        }
        const Json plans = readJsonFile(files.filePath("all.json").toStdString())["plans"];
        QVERIFY(plans[0]["plan"].is_null() && plans[1]["prediction"]["devices"] == plans[2]["prediction"]["devices"]);
        QVERIFY(runHeadroom({"import", files.filePath("all.json"), "--json"}).json()["training"]["micro_batch"] == 64);
        for (const char* absent : {"Host", "0 parameters", "simulated", "The plan"})
            QVERIFY2(!files.read("real.md").contains(absent), absent);
        verifyRefused({"report", real, "--chart", "host", "-o", files.filePath("host.svg")}, "no host memory");
    }

    void aPlanThatIsRefusedCostsOnlyTheAdvice() {
        const test::OwnFiles files;
        const QString trace = traceOfPlan(files);
        changeTrace(trace, "/plan/training/from_a_later_release", true);
        const Json answer = predicted({trace});
        QVERIFY(answer["devices"] == predicted({files.plan()})["devices"]);
        QVERIFY(answer["findings"].dump().find("plan_left_out") != std::string::npos);
    }
};

HEADROOM_SUITE(TraceCommandsTest)
#include "trace_commands_test.moc"
