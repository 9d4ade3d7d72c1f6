#include "tests/app/own_files.h"
#include "tests/support/suite.h"

#include <QFile>

using namespace headroom;

class LaterEditsTest : public QObject {
    Q_OBJECT

    static void verifyRefused(const test::OwnFiles& files, const QString& name, const QString& cause,
                              const QString& target = "axolotl", const QStringList& more = {}) {
        const QString before = files.read(name);
        const test::ProgramResult result = files.exportOnto(name, target, more);
        QCOMPARE(result.exitCode, 2);
        QVERIFY2(result.messages.contains(cause), qPrintable(result.messages));
        QCOMPARE(files.read(name), before);
    }

private slots:
    void onlyThePlansChangesAreMade_data() {
        QTest::addColumn<QString>("name");
        QTest::addColumn<bool>("keepsOriginal");
        QTest::addColumn<bool>("hasBaseline");
        QTest::newRow("the same file") << "run.yml" << true << true;
        QTest::newRow("renamed") << "other.yml" << false << true;
        QTest::newRow("a copy") << "other.yml" << true << true;
        QTest::newRow("a plan of 0.1.0") << "run.yml" << true << false;
        QTest::newRow("a plan of 0.1.0, renamed") << "other.yml" << false << false;
    }

    void onlyThePlansChangesAreMade() {
        QFETCH(QString, name);
        QFETCH(bool, keepsOriginal);
        QFETCH(bool, hasBaseline);
        const test::OwnFiles files;
        if (!hasBaseline)
            files.setInPlan("imported.baseline", nullptr);
        QString edited = files.read("run.yml").replace("64", "128").replace("1e-4", "2e-4") +
                         "gradient_checkpointing: true # later\n";
        (void)files.write(name, edited.toStdString());
        if (!keepsOriginal)
            QFile::remove(files.filePath("run.yml"));
        QCOMPARE(files.exportOnto(name).exitCode, 0);
        QCOMPARE(files.read(name), edited);

        files.setInPlan("training.micro_batch", 1);
        const test::ProgramResult result = files.exportOnto(name);
        QCOMPARE(files.read(name), edited.replace("size: 4", "size: 1"));
        QVERIFY2(result.messages.contains("sequence_length is 128 in the files, and 64 in the plan") &&
                     result.messages.contains("As exported: "),
                 qPrintable(result.messages));
    }

    void eachExportStartsFromTheLast() {
        const test::OwnFiles files;
        for (const int batch : {2, 1, 4}) {
            files.setInPlan("training.micro_batch", batch);
            files.setInPlan("strategy.config.zero_optimization.stage", std::min(batch, 3));
            QCOMPARE(files.exportOnto("run.yml").exitCode, 0);
            QCOMPARE(files.exportOnto("zero.json", "deepspeed").exitCode, 0);
            QVERIFY(files.read("run.yml").contains(QString("micro_batch_size: %1\n").arg(batch)));
            QVERIFY(files.read("zero.json").contains(QString("\"stage\": %1}").arg(std::min(batch, 3))));
        }
        files.edit("run.yml", "size: 4", "size: 8");
        QCOMPARE(files.exportOnto("run.yml").exitCode, 0);
        QVERIFY(files.read("run.yml").contains("size: 8"));
    }

    void aDerivedKeyFollowsBothSides() {
        const test::OwnFiles files;
        const QString config = files.write("zero.json", R"({"train_batch_size": 16, "train_micro_batch_size_per_gpu": 4,
                                                            "gradient_accumulation_steps": 2})");
        test::runHeadroom({"import", config, "--model", "gpt2", "--gpus", "2xa10", "-o", files.plan(), "--force"});
        files.edit("zero.json", "16", "24");
        files.edit("zero.json", "steps\": 2", "steps\": 3");
        files.setInPlan("training.micro_batch", 1);
        QCOMPARE(files.exportOnto("zero.json", "deepspeed").exitCode, 0);
        QCOMPARE(compactJson(parseJson(files.read("zero.json").toStdString())),
                 R"({"train_batch_size":6,"train_micro_batch_size_per_gpu":1,"gradient_accumulation_steps":3})");
    }

    void aPlanMovedToOtherCardsKeepsItsBaseline() {
        const test::OwnFiles files;
        files.setInPlan("training.micro_batch", 1);
        files.edit("run.yml", "64", "128");
        QVERIFY(QFile::rename(files.plan(), files.filePath("first.json")));
        test::runHeadroom({"import", files.filePath("first.json"), "--gpus", "2xa30", "-o", files.plan()});
        QCOMPARE(files.exportOnto("run.yml").exitCode, 0);
        QVERIFY(files.read("run.yml").contains("sequence_len: 128\nmicro_batch_size: 1\n"));
    }

    void aRecipeMayNameAnotherDeepSpeedConfig() {
        const test::OwnFiles files;
        const QString first = files.read("zero.json");
        (void)files.write("zero1.json", QString(first).replace("2", "1").toStdString());
        files.edit("run.yml", "zero.json", "zero1.json");
        files.setInPlan("strategy.config.gradient_clipping", 0.5);
        const test::ProgramResult result = files.exportOnto("run.yml");
        QVERIFY2(result.messages.contains("stage is 1 in the files") &&
                     result.messages.contains("zero1.json must change"),
                 qPrintable(result.messages));
        QCOMPARE(files.exportOnto("zero1.json", "deepspeed").exitCode, 0);
        QCOMPARE(files.read("zero1.json"), QString(first).replace("2", "1").replace("1.0", "0.5"));
        QCOMPARE(files.read("zero.json"), first);
    }

    void aKeyChangedOnBothSidesIsRefused() {
        const test::OwnFiles files;
        files.setInPlan("training.micro_batch", 1);
        files.edit("run.yml", "size: 4", "size: 8");
        verifyRefused(files, "run.yml",
                      "training.micro_batch was changed on both sides, from 4 to 1 in the plan and 8");
        QCOMPARE(files.exportOnto("new.yml").exitCode, 0);
        files.edit("run.yml", "size: 8", "size: 1");
        QCOMPARE(files.exportOnto("run.yml").exitCode, 0);
    }

    void anOldPlanCannotTellWhoChangedADeepSpeedKey() {
        const test::OwnFiles files;
        files.setInPlan("imported.baseline", nullptr);
        files.edit("zero.json", "\"stage\": 2", "\"stage\": 3");
        verifyRefused(files, "zero.json", "stage is 2 in the plan and 3 in the files, and the plan is too old",
                      "deepspeed");
    }

    void whatWouldBeReplacedWholeIsRefused() {
        const test::OwnFiles files;
        (void)files.write("launch.yaml", "distributed_type: MULTI_GPU\nnum_processes: 2\n");
        (void)files.write("notes.txt", "to do: [\n");
        (void)files.write("copy.yml", test::OwnFiles::recipeText);
        verifyRefused(files, "launch.yaml", "another kind (accelerate config)");
        verifyRefused(files, "launch.yaml", "not imported from a file of this kind", "accelerate");
        verifyRefused(files, "notes.txt", "cannot be read as a config");
        verifyRefused(files, "copy.yml", "would replace all that it holds", "axolotl", {"--fresh"});
        verifyRefused(files, "run.yml", "the plan is imported from", "axolotl", {"--fresh"});
    }

    void anExportIsReplacedUntilItIsEdited() {
        const test::OwnFiles files;
        for (const QString target : {"axolotl", "deepspeed"}) {
            files.setInPlan("training.micro_batch", 7);
            QCOMPARE(files.exportOnto(target, target, {"--fresh"}).exitCode, 0);
            files.setInPlan("training.micro_batch", 5);
            QCOMPARE(files.exportOnto(target, target, {"--fresh"}).exitCode, 0);
            files.edit(target, ": 5", ": 6");
            verifyRefused(files, target, "would replace all that it holds", target, {"--fresh"});
        }
    }
};

HEADROOM_SUITE(LaterEditsTest)
#include "later_edits_test.moc"
