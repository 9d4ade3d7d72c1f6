#include "core/base/json_text.h"
#include "core/base/platform/text_file.h"
#include "tests/support/suite.h"
#include "tests/ui/window_driver.h"
#include "ui/exchange/import_dialog.h"
#include "ui/widgets/messages.h"
#include "ui/widgets/text.h"

#include <QCheckBox>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <nlohmann/json.hpp>

using namespace headroom;
using namespace headroom::test;

/// Which document an import ends up in, and what it takes from the one that was open.
class ImportDestinationTest : public QObject {
    Q_OBJECT

    static constexpr const char* modelConfig = R"({"model_type": "gpt2", "n_layer": 2})";
    static constexpr const char* recipe = "base_model: config.json\nmicro_batch_size: 3\nsequence_len: 64\n";
    static constexpr const char* deepSpeedConfig = R"({"zero_optimization": {"stage": 2}})";
    static constexpr const char* launchLine =
        "python train.py --model_name_or_path opt-125m --per_device_train_batch_size 5 --max_length 64";

    /// Has a setting of its own in every section.
    static PlanDocument firstPlan() {
        return smallPlan()
            .with("name", "First")
            .with("notes", "Mine")
            .with("cluster.nvme", "1TiB")
            .with("training.gradient_accumulation", 13)
            .with("allocator.expandable_segments", true)
            .with("versions.torch", "2.1");
    }

    static void openFirstPlan(WindowDriver& window) {
        window.drop({window.writeFile("plan.json", formatJson(firstPlan().json()))});
        QVERIFY(window.session().isCurrent());
        window.writeFile("config.json", modelConfig);
    }

    static bool firstFileIsWhole(const WindowDriver& window) {
        return readTextFile(ui::toPath(window.path("plan.json"))) == formatJson(firstPlan().json());
    }

    static void pressImport(WindowDriver& window) {
        QTRY_VERIFY(window.get<QPushButton>("import").isEnabled());
        window.get<QPushButton>("import").click();
        window.settle();
    }

    static void paste(WindowDriver& window, const QString& text) {
        window.pickFromMenu("Import…");
        window.get<QPlainTextEdit>("pasted").setPlainText(text);
    }

private slots:
    void anImportIsUntitledAndKeepsOnlyTheHardware_data() {
        QTest::addColumn<QString>("way");
        for (const char* way : {"drop a model", "drop a folder", "open a recipe", "argument", "paste", "name a model"})
            QTest::newRow(way) << way;
    }

    void anImportIsUntitledAndKeepsOnlyTheHardware() {
        QFETCH(QString, way);
        WindowDriver window;
        openFirstPlan(window);
        if (way == "drop a model" || way == "drop a folder") {
            window.drop({window.path(way == "drop a model" ? "config.json" : "")});
        } else if (way == "open a recipe") {
            const FileAnswerer answerer(window.writeFile("run.yml", recipe));
            window.pickFromMenu("Open…");
        } else if (way == "argument") {
            QVERIFY(window.files().open({window.writeFile("run.yml", recipe)}));
        } else if (way == "paste") {
            paste(window, launchLine);
            pressImport(window);
        } else {
            window.drop({window.writeFile("ds.json", deepSpeedConfig)});
            window.get<QLineEdit>("importModel").setText("opt-125m");
            pressImport(window);
        }
        QVERIFY(window.windowTitle().startsWith("Untitled") && window.isWindowModified());
        QVERIFY(!window.session().history().canUndo());
        QCOMPARE(window.written("cluster.gpus.0.preset"), "\"a100-40gb\"");
        QCOMPARE(window.written("cluster.host_memory") + window.written("cluster.nvme"), R"("64GiB""1TiB")");
        for (const char* key : {"name", "notes", "allocator.expandable_segments", "versions.torch"})
            QCOMPARE(window.written(key), "");
        QVERIFY(window.written("training.gradient_accumulation") != "13");

        ui::rememberFolderOf(window.path("plan.json"));
        const FileAnswerer answerer(window.path("second.json"));
        window.pickFromMenu("Save");
        QCOMPARE(answerer.suggestions(), QStringList{window.path("plan-2.json")});
        QVERIFY(PlanDocument::open(ui::toPath(window.path("second.json"))) == window.session().document());
        QVERIFY(firstFileIsWhole(window));
    }

    void aPlanDroppedWithAConfigIsNotOverwritten() {
        WindowDriver window;
        openFirstPlan(window);
        window.drop({window.path("plan.json"), window.path("config.json")});
        QCOMPARE(window.written("model.config.n_layer"), "2");
        QCOMPARE(window.written("training.gradient_accumulation"), "13");
        const FileAnswerer cancels({});
        window.pickFromMenu("Save");
        QCOMPARE(cancels.suggestions().size(), 1);
        QVERIFY(firstFileIsWhole(window));
    }

    void anImportIsAppliedToTheOpenPlanOnRequest() {
        WindowDriver window;
        openFirstPlan(window);
        window.drop({window.writeFile("ds.json", deepSpeedConfig)});
        QTRY_VERIFY(window.get<QLabel>("importStatus").text().contains("apply them to the open plan"));
        window.get<QCheckBox>("applyToOpenPlan").click();
        pressImport(window);
        QCOMPARE(window.written("strategy.kind"), "\"deepspeed\"");
        QCOMPARE(window.written("allocator.expandable_segments"), "true");
        QVERIFY(window.windowTitle().startsWith("plan.json"));
        window.session().history().undo();
        QVERIFY(window.session().document() == firstPlan());
    }

    void theModelButtonChangesOnlyTheModel() {
        WindowDriver window;
        openFirstPlan(window);
        const MessageAnswerer answerer(QMessageBox::Ok);
        QVERIFY(!window.files().useModel(window.writeFile("run.yml", recipe)));
        QVERIFY(answerer.messages().value(0).contains("File > Import"));
        const FileAnswerer picks(window.path("config.json"));
        QVERIFY(window.files().browseForModel());
        QVERIFY(window.session().document() == firstPlan().with("model", {{"config", parseJson(modelConfig)}}));
        QVERIFY(window.windowTitle().startsWith("plan.json"));
    }

    void unsavedWorkIsAskedAboutBeforeAnImportReplacesIt() {
        WindowDriver window;
        openFirstPlan(window);
        window.type("training.micro_batch", "7");
        {
            const MessageAnswerer answerer(QMessageBox::Cancel);
            window.drop({window.path("config.json")});
            paste(window, launchLine);
            pressImport(window);
            QCOMPARE(answerer.messages().size(), 2);
            QCOMPARE(window.written("training.micro_batch"), "7");
            QVERIFY(window.get<ui::ImportDialog>().isVisible());
        }
        const MessageAnswerer answerer(QMessageBox::Save);
        pressImport(window);
        QCOMPARE(window.written("training.micro_batch"), "5");
        QVERIFY(PlanDocument::open(ui::toPath(window.path("plan.json"))) ==
                firstPlan().with("training.micro_batch", 7));
    }

    void invalidHardwareIsAskedForAgain() {
        WindowDriver window;
        window.load(smallPlan().with("cluster.host_memory", "lots"));
        window.drop({window.writeFile("config.json", modelConfig)});
        QTRY_VERIFY(window.get<QLabel>("importStatus").text().contains("Which GPUs"));
    }
};

HEADROOM_SUITE(ImportDestinationTest)
#include "import_destination_test.moc"
