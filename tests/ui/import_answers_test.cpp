#include "tests/support/suite.h"
#include "tests/ui/window_driver.h"
#include "ui/exchange/exchange_actions.h"
#include "ui/exchange/import_dialog.h"

#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTest>
#include <nlohmann/json.hpp>

using namespace headroom;

class ImportAnswersTest : public QObject {
    Q_OBJECT

    static QWidget* fieldFor(test::WindowDriver& window, const QString& key) {
        return window.get<ui::ImportDialog>().findChild<QWidget*>("answer:" + key);
    }

private slots:
    void whatOnlyRunningWouldTellHasAField() {
        test::WindowDriver window;
        window.drop({window.writeFile("run.sh", "torchrun t.py --model_name_or_path gpt2 \\\n"
                                                "  --per_device_train_batch_size $1 --max_length $2\n")});
        QTRY_VERIFY(fieldFor(window, "training.sequence_length") != nullptr);
        auto& batch = window.get<QLineEdit>("answer:training.micro_batch");
        auto& import = window.get<QPushButton>("import");
        QVERIFY(!import.isEnabled() && batch.accessibleDescription().contains("run.sh, line 2"));
        QTest::keyClicks(&window.get<QLineEdit>("answer:training.sequence_length"), "96");
        QTest::keyClicks(&batch, "x");
        QTRY_VERIFY(window.get<QLabel>("importStatus").text().contains("must be a whole number"));
        QVERIFY(fieldFor(window, "training.micro_batch") == &batch);
        batch.setText("3");
        QTRY_VERIFY(import.isEnabled());
        import.click();
        QCOMPARE(window.written("training.micro_batch"), "3");
        QCOMPARE(window.written("training.sequence_length"), "96");
    }

    void theTrainerAndThenTheMethodAreChosen() {
        test::WindowDriver window;
        window.drop({window.writeFile("run.yaml", "model_name_or_path: gpt2\nper_device_train_batch_size: 1\n")});
        QTRY_VERIFY(fieldFor(window, "trainer") != nullptr);
        window.get<QComboBox>("answer:trainer").setCurrentText("TRL");
        QTRY_VERIFY(fieldFor(window, "method") != nullptr);
        QVERIFY(!window.get<QPushButton>("import").isEnabled());
        window.get<QComboBox>("answer:method").setCurrentText("DPO");
        QTRY_VERIFY(window.get<QPushButton>("import").isEnabled());
        window.get<QPushButton>("import").click();
        QCOMPARE(window.written("training.dpo"), "true");
        QCOMPARE(window.written("training.checkpointing"), "\"full\"");
    }

    void anAnswerEndsWithItsQuestion() {
        test::WindowDriver window;
        window.get<ui::ExchangeActions>().showImport();
        auto& pasted = window.get<QPlainTextEdit>("pasted");
        pasted.setPlainText("!torchrun t.py --model gpt2 --batch_size $1");
        QTRY_VERIFY(fieldFor(window, "training.micro_batch") != nullptr);
        window.get<QLineEdit>("answer:training.micro_batch").setText("3");
        pasted.setPlainText("!torchrun t.py --model gpt2 --batch_size 7");
        QTRY_VERIFY(window.get<QPushButton>("import").isEnabled());
        QVERIFY(fieldFor(window, "training.micro_batch") == nullptr);
        window.get<QPushButton>("import").click();
        QCOMPARE(window.written("training.micro_batch"), "7");
    }
};

HEADROOM_SUITE(ImportAnswersTest)
#include "import_answers_test.moc"
