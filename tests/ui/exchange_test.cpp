#include "core/base/platform/text_file.h"
#include "tests/support/suite.h"
#include "tests/ui/window_driver.h"
#include "ui/exchange/exchange_actions.h"
#include "ui/exchange/export_dialog.h"
#include "ui/exchange/import_dialog.h"

#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTest>
#include <nlohmann/json.hpp>

using namespace headroom;

class ExchangeTest : public QObject {
    Q_OBJECT

    static QString dropRecipe(test::WindowDriver& window) {
        window.writeFile("config.json", "{'model_type': 'gpt2', 'n_layer': 2}");
        QString recipe = window.writeFile(
            "run.yml", "base_model: config.json\nmicro_batch_size: 3  # ours\nsequence_len: 64\npeft_use_dora: true\n");
        window.drop({recipe});
        window.settle();
        return recipe;
    }

private slots:
    void aDroppedRecipeBecomesThePlanAndShowsItsOrigins() {
        test::WindowDriver window;
        dropRecipe(window);
        QCOMPARE(window.written("training.micro_batch"), "3");
        QCOMPARE(window.written("model.config.n_layer"), "2");
        QVERIFY(window.get<QPlainTextEdit>("importRemarks").toPlainText().contains("Not modelled: peft_use_dora"));
    }

    void aModelThatIsNotFoundIsAskedFor() {
        test::WindowDriver window;
        window.drop({window.writeFile("run.yml", "base_model: nobody/nothing\nsequence_len: 64\n")});
        QTRY_VERIFY(window.get<QLabel>("importStatus").text().contains("nobody/nothing"));
        QVERIFY(!window.get<QPushButton>("import").isEnabled() && window.session().document() == test::smallPlan());
        window.get<QLineEdit>("importModel").setText("opt-125m");
        window.get<QLineEdit>("importGpus").setText("2xt4");
        QTRY_VERIFY(window.get<QPushButton>("import").isEnabled());
        window.get<QPushButton>("import").click();
        QCOMPARE(window.written("model.preset"), "\"opt-125m\"");
        QCOMPARE(window.written("training.weights"), "\"fp16\"");
    }

    void aPastedLineIsImported() {
        test::WindowDriver window;
        window.get<ui::ExchangeActions>().showImport();
        window.get<QLineEdit>("importModel").setText("opt-125m");
        window.get<QPlainTextEdit>("pasted").setPlainText(
            "torchrun --nproc_per_node 2 t.py --per_device_train_batch_size x");
        QTRY_VERIFY(
            window.get<QLabel>("importStatus").text().contains("line 1: --per_device_train_batch_size: must be"));
        window.get<QPlainTextEdit>("pasted").setPlainText(
            "torchrun --nproc_per_node 2 t.py --per_device_train_batch_size 5");
        QTRY_VERIFY(window.get<QPushButton>("import").isEnabled());
        window.get<QPushButton>("import").click();
        QCOMPARE(window.written("training.micro_batch"), "5");
        QCOMPARE(window.written("cluster.gpus.0.count"), "2");
    }

    void theOwnFileIsShownAsADiffBeforeItIsWritten() {
        test::WindowDriver window;
        const std::string recipe = dropRecipe(window).toStdString();
        window.session().edit(window.session().document().with("training.micro_batch", 1), "Edit");
        window.get<ui::ExchangeActions>().showExport();
        QTRY_VERIFY(window.get<QPlainTextEdit>("exportPreview").toPlainText().contains("+micro_batch_size: 1  # ours"));
        QVERIFY(QString::fromStdString(readTextFile(recipe)).contains("size: 3"));
        QVERIFY(window.get<ui::ExportDialog>().saveTo(QString::fromStdString(recipe)));
        QVERIFY(QString::fromStdString(readTextFile(recipe)).contains("size: 1  # ours"));
        window.get<QComboBox>("exportTarget").setCurrentText("Megatron flags");
        QTRY_VERIFY(window.get<QPlainTextEdit>("exportLimits").toPlainText().contains("strategy.kind"));
    }
};

HEADROOM_SUITE(ExchangeTest)
#include "exchange_test.moc"
