#include "tests/app/own_files.h"
#include "tests/support/suite.h"

using namespace headroom;

class InputsSurviveTest : public QObject {
    Q_OBJECT

private slots:
    /// "@" stands for the folder.
    void noCommandReplacesItsInput_data() {
        QTest::addColumn<QString>("command");
        QTest::addColumn<QString>("input");
        const auto add = [](const QString& command, const QStringList& inputs) {
            for (const QString& input : inputs)
                QTest::newRow(qPrintable(command + " onto " + input)) << command << input;
        };
        const QStringList ofPlan{"plan.json", "run.yml", "zero.json", "model/config.json"};
        add("import @/run.yml --gpus a10", {"run.yml", "zero.json", "model/config.json"});
        add("import @/plan.json --gpus a30", ofPlan);
        add("import @/plan.json --model @/other", {"other/config.json"});
        add("export @/plan.json --to accelerate", ofPlan);
        add("export @/plan.json --to axolotl", {"plan.json", "zero.json", "model/config.json"});
        add("report @/plan.json @/by-file.json", ofPlan + QStringList{"by-file.json", "other/config.json"});
        add("report @/plan.json --probe @/result.json", {"result.json"});
        add("search @/plan.json", ofPlan);
        add("balance @/by-file.json", {"by-file.json", "other/config.json"});
        add("diagnose @/log.txt --plan @/plan.json", ofPlan + QStringList{"log.txt"});
        add("probe @/plan.json --device cpu", ofPlan);
        add("probe @/result.json", {"result.json"});
        add("headroom-probe @/plan.json --device cpu", ofPlan);
    }

    void noCommandReplacesItsInput() {
        QFETCH(QString, command);
        QFETCH(QString, input);
        const test::OwnFiles files;
        const std::filesystem::path folder = files.path().toStdString();
        std::filesystem::copy(folder / "model", folder / "other");
        (void)files.write("by-file.json", R"({"model": {"config_file": "other/config.json"},
            "cluster": {"gpus": [{"preset": "a10", "count": 2}]}, "strategy": {"kind": "device_map"},
            "training": {"micro_batch": 1, "sequence_length": 8}})");
        (void)files.write("result.json", R"({"probe_format": 1})");
        (void)files.write("log.txt", "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of "
                                     "22.00 GiB of which 1.00 GiB is free.");
        std::filesystem::create_symlink(folder / input.toStdString(), folder / "soft.json");
        std::filesystem::create_hard_link(folder / input.toStdString(), folder / "hard.json");

        QStringList words = command.split(' ').replaceInStrings("@", files.path());
        const QString program = test::programPath(words.front() == "headroom-probe" ? words.takeFirst() : "headroom");
        const QString before = files.read(input);
        for (const QString& output : {input, "model/../" + input, QString("soft.json"), QString("hard.json")}) {
            const test::ProgramResult result =
                test::runProgram(program, words + QStringList{"--force", "-o", files.filePath(output)});
            QCOMPARE(result.exitCode, 2);
            QVERIFY2(result.messages.contains("was left as it is; write to another file"), qPrintable(result.messages));
            QCOMPARE(files.read(output), before);
        }
    }

    void norItsStandardInput() {
        const test::OwnFiles files;
        const test::ProgramResult result =
            test::runProgram("/bin/sh", {"-c", R"("$0" import - --model gpt2 --gpus a10 --force -o "$1" < "$1")",
                                         test::programPath("headroom"), files.filePath("zero.json")});
        QVERIFY(result.messages.contains("standard input") && !files.read("zero.json").contains("imported"));
    }

    void forceStillReplacesAnyOtherFile() {
        const test::OwnFiles files;
        QCOMPARE(test::runHeadroom({"report", files.plan(), "--force", "-o", files.write("old.md", "old")}).exitCode,
                 0);
        QVERIFY(files.read("old.md").startsWith("# "));
    }
};

HEADROOM_SUITE(InputsSurviveTest)
#include "inputs_survive_test.moc"
