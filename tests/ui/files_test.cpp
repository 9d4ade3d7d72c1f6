#include "core/base/json_text.h"
#include "core/base/resources.h"
#include "tests/support/suite.h"
#include "tests/ui/window_driver.h"
#include "ui/theme/theme.h"
#include "ui/verdict_banner.h"
#include "ui/widgets/text.h"

#include <QAction>
#include <QDir>
#include <QLineEdit>
#include <QSplitter>
#include <nlohmann/json.hpp>

using namespace headroom;
using namespace headroom::ui;
using test::MessageAnswerer;
using test::smallPlan;
using test::WindowDriver;

class FilesTest : public QObject {
    Q_OBJECT
private slots:
    void opensOnTheExample() {
        MainWindow window;
        QVERIFY(window.session().document() ==
                PlanDocument::parse(resourceText("examples/llama-3-8b-zero3-offload.json")));
        QVERIFY(!window.isWindowModified());
    }

    void aNewPlanFits() {
        WindowDriver window;
        window.press(Qt::Key_N, Qt::ControlModifier);
        QVERIFY(window.windowTitle().startsWith("Untitled"));
        QVERIFY(window.get<VerdictBanner>().sentence().startsWith("Fits"));
    }

    void savesAndReopens() {
        WindowDriver window;
        const QString file = window.path("my plan.json");
        QVERIFY(window.files().saveTo(file));
        window.type("training.micro_batch", "3");
        window.press(Qt::Key_S, Qt::ControlModifier);
        QVERIFY(!window.isWindowModified());
        const QString answer = window.get<VerdictBanner>().sentence();

        window.load(smallPlan());
        QCOMPARE(PlanFiles::recentFiles(), QStringList{file});
        QVERIFY(window.files().open(PlanFiles::recentFiles()));
        window.settle();
        QCOMPARE(window.get<QLineEdit>("training.micro_batch").text(), "3");
        QCOMPARE(window.get<VerdictBanner>().sentence(), answer);
        QVERIFY(window.windowTitle().startsWith("my plan.json"));
    }

    void aBadValueSurvivesSaving() {
        WindowDriver window;
        window.type("training.micro_batch", "many");
        QVERIFY(window.files().saveTo(window.path("plan.json")));
        window.load(smallPlan());
        window.drop({window.path("plan.json")});
        QCOMPARE(window.get<QLineEdit>("training.micro_batch").text(), "many");
        QCOMPARE(window.session().error()->key(), "training.micro_batch");
        QVERIFY(!window.session().prediction());
    }

    void aRelativeConfigSurvivesSaveAsAndUndo() {
        WindowDriver window;
        window.writeFile("config.json", formatJson(smallPlan().modelConfig()));
        const Json plan = smallPlan().with("model", {{"config_file", "config.json"}}).json();
        window.drop({window.writeFile("plan.json", formatJson(plan))});
        window.type("training.micro_batch", "3");
        QVERIFY(QDir().mkdir(window.path("inner")));
        QVERIFY(window.files().saveTo(window.path("inner/plan.json")));
        window.press(Qt::Key_Z, Qt::ControlModifier);
        QVERIFY(!window.session().error());
        QVERIFY(window.files().save());
        QCOMPARE(*PlanDocument::open(toPath(window.path("inner/plan.json"))).find("model.config_file"),
                 Json("../config.json"));
    }

    void droppedConfigsBecomeModelAndStrategy() {
        WindowDriver window;
        window.drop({window.writeFile("config.json", R"({"model_type": "gpt2", "n_layer": 2})"),
                     window.writeFile("ds.json", R"({"zero_optimization": {"stage": 2}})")});
        QCOMPARE(window.written("model"), R"({"config":{"model_type":"gpt2","n_layer":2}})");
        QCOMPARE(window.written("strategy"), R"({"kind":"deepspeed","config":{"zero_optimization":{"stage":2}}})");
    }

    void anUnusableFileChangesNothing_data() {
        QTest::addColumn<QByteArray>("content");
        QTest::newRow("broken") << QByteArray(R"({"format": 1,)");
        QTest::newRow("newer") << QByteArray(R"({"format": 99, "model": {}})");
        QTest::newRow("other") << QByteArray(R"({"bos_token": "<s>"})");
        QTest::newRow("list") << QByteArray("[1]");
        QTest::newRow("empty") << QByteArray();
    }

    void anUnusableFileChangesNothing() {
        QFETCH(QByteArray, content);
        WindowDriver window;
        window.type("training.micro_batch", "3");
        const MessageAnswerer answerer(QMessageBox::Ok);
        window.drop({window.writeFile("odd.json", content.toStdString())});
        QCOMPARE(answerer.messages().size(), 1);
        QVERIFY(answerer.messages().first().contains("odd.json"));
        QCOMPARE(window.written("training.micro_batch"), "3");
    }

    void unsavedChangesPrompt() {
        WindowDriver window;
        QVERIFY(window.files().saveTo(window.path("plan.json")));
        window.type("training.micro_batch", "3");
        {
            const MessageAnswerer answerer(QMessageBox::Cancel);
            QVERIFY(!window.close());
            QVERIFY(!window.files().startNew());
            QCOMPARE(answerer.messages().size(), 2);
        }
        const MessageAnswerer answerer(QMessageBox::Save);
        QVERIFY(window.files().open({window.path("plan.json")}));
        QCOMPARE(window.written("training.micro_batch"), "3");
        QVERIFY(!window.isWindowModified());
    }

    void aFailedSaveLeavesTheChangesUnsaved() {
        WindowDriver window;
        window.type("training.micro_batch", "3");
        const MessageAnswerer answerer(QMessageBox::Ok);
        QVERIFY(!window.files().saveTo(window.path("no such folder/plan.json")));
        QCOMPARE(answerer.messages().size(), 1);
        QVERIFY(window.isWindowModified());
        QVERIFY(window.session().file().empty());
    }

    void layoutAndThemeAreRemembered() {
        WindowDriver first;
        auto& splitter = first.get<QSplitter>("settingsAndResults");
        splitter.setSizes({444, splitter.width() - 445});
        for (QAction* action : first.findChildren<QAction*>())
            if (action->text() == "&Dark")
                action->trigger();
        QVERIFY(first.close());
        applyTheme(ThemeChoice::Light);

        MainWindow second;
        second.resize(first.size());
        second.show();
        QVERIFY(theme().dark);
        QCOMPARE(second.findChild<QSplitter*>("settingsAndResults")->sizes().first(), 444);
    }
};

HEADROOM_SUITE(FilesTest)
#include "files_test.moc"
