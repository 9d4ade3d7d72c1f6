#include "core/base/platform/text_file.h"
#include "tests/support/suite.h"
#include "tests/ui/window_driver.h"
#include "ui/exchange/exchange_actions.h"
#include "ui/exchange/export_dialog.h"
#include "ui/session/session.h"

#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QFile>
#include <QPlainTextEdit>
#include <QSignalSpy>
#include <nlohmann/json.hpp>

using namespace headroom;

class OwnFilesTest : public QObject {
    Q_OBJECT

    static std::string recipeWith(int batch, int length) {
        return QString("base_model: config.json\nhub_token: FAKE1\nmicro_batch_size: %1\nsequence_len: %2\n")
            .arg(batch)
            .arg(length)
            .toStdString();
    }

    static void importRecipe(test::WindowDriver& window) {
        window.writeFile("config.json", "{'model_type': 'gpt2', 'n_layer': 2}");
        window.drop({window.writeFile("run.yml", recipeWith(3, 64))});
        window.settle();
    }

    static ui::ExportDialog& exportWithBatch(test::WindowDriver& window, int batch) {
        delete window.findChild<ui::ExportDialog*>();
        window.session().edit(window.session().document().with("training.micro_batch", batch), "Edit");
        window.get<ui::ExchangeActions>().showExport();
        if (!QTest::qWaitFor([&] { return window.get<QComboBox>("exportTarget").count() > 0; }, 30'000))
            qFatal("The dialog offers nothing");
        return window.get<ui::ExportDialog>();
    }

    static std::string textOf(const test::WindowDriver& window, const char* name) {
        return readTextFile(window.path(name).toStdString());
    }

private slots:
    void anEditMadeWhileTheDialogIsOpenSurvives() {
        test::WindowDriver window;
        importRecipe(window);
        ui::ExportDialog& dialog = exportWithBatch(window, 1);
        QVERIFY(window.get<QPlainTextEdit>("exportPreview").toPlainText().contains("hub_token: (hidden)"));
        QVERIFY(dialog.saveTo(window.writeFile("run.yml", recipeWith(3, 128))));
        QCOMPARE(textOf(window, "run.yml"), recipeWith(1, 128));
        QVERIFY(exportWithBatch(window, 2).saveTo(window.path("run.yml")));
        QCOMPARE(textOf(window, "run.yml"), recipeWith(2, 128));

        const test::MessageAnswerer answerer(QMessageBox::Ok);
        QVERIFY(!exportWithBatch(window, 5).saveTo(window.writeFile("run.yml", recipeWith(7, 128))));
        QVERIFY(answerer.messages().value(0).contains("changed on both sides"));
        QCOMPARE(textOf(window, "run.yml"), recipeWith(7, 128));
    }

    void aRenamedFileGetsOnlyTheChanges() {
        test::WindowDriver window;
        importRecipe(window);
        QVERIFY(QFile::remove(window.path("run.yml")));
        QVERIFY(exportWithBatch(window, 1).saveTo(window.writeFile("other.yml", recipeWith(3, 128))));
        QCOMPARE(textOf(window, "other.yml"), recipeWith(1, 128));
        QVERIFY(window.written("imported.files").contains("other.yml"));
    }

    void nothingIsSavedOverWhatThePlanIsMadeFrom() {
        test::WindowDriver window;
        importRecipe(window);
        window.session().saveAs(window.path("plan.json").toStdString());
        const std::string before = textOf(window, "config.json") + textOf(window, "plan.json");
        const test::MessageAnswerer answerer(QMessageBox::Ok);
        QVERIFY(!window.files().saveTo(window.path("config.json")));
        for (const char* name : {"config.json", "plan.json"}) {
            window.get<ui::ExchangeActions>().saveReport(window.path(name));
            QVERIFY(!exportWithBatch(window, 1).saveTo(window.path(name)));
        }
        QCOMPARE(answerer.messages().filter("was left as it is").size(), 5);
        QCOMPARE(textOf(window, "config.json") + textOf(window, "plan.json"), before);
    }

    void aReportHidesWhatWasPasted() {
        test::WindowDriver window;
        window.session().noteMeasurement("Log", [](const Answer&) { return "reached by \"--token FAKE2\""; });
        auto& actions = window.get<ui::ExchangeActions>();
        QSignalSpy finished(&actions, &ui::ExchangeActions::reportFinished);
        actions.copyReport();
        QVERIFY(finished.wait(30'000));
        QVERIFY(QApplication::clipboard()->text().contains("--token (hidden)"));
    }
};

HEADROOM_SUITE(OwnFilesTest)
#include "own_files_test.moc"
