#include "core/base/json_text.h"
#include "tests/support/suite.h"
#include "tests/ui/window_driver.h"
#include "ui/exchange/exchange_actions.h"
#include "ui/session/recovery.h"
#include "ui/widgets/notice_bar.h"
#include "ui/widgets/text.h"

#include <QAbstractButton>
#include <QAccessible>
#include <QDir>
#include <QPushButton>
#include <nlohmann/json.hpp>

using namespace headroom;

using namespace headroom::test;

class SafetyTest : public QObject {
    Q_OBJECT

private slots:
    void unsavedWorkComesBackAfterACrash() {
        WindowDriver crashing;
        const QDir folder(crashing.path("recovery"));
        QVERIFY(crashing.files().saveTo(crashing.path("plan.json")));
        {
            const ui::Recovery alive(crashing.session(), folder.path());
            crashing.type("training.micro_batch", "7");
            QTRY_COMPARE(folder.entryList({"*.json"}).size(), 1);
            ui::Session other;
            QVERIFY(!ui::Recovery(other, folder.path()).restore());
            QVERIFY(QFile::copy(folder.filePath(folder.entryList({"*.json"}).first()),
                                folder.filePath("left by a crash.json")));
        }
        ui::Session next;
        ui::Recovery recovery(next, folder.path());
        QVERIFY(recovery.restore());
        QVERIFY(next.document() == crashing.session().document());
        QVERIFY(next.isModified());
        QCOMPARE(ui::pathText(next.file()), crashing.path("plan.json"));
        next.saveAs(next.file());
        QVERIFY(folder.entryList({"*.json"}).isEmpty());
    }

    void workRecoveredAfterItsFileChangedIsUntitled() {
        WindowDriver crashing;
        const QDir folder(crashing.path("recovery"));
        QVERIFY(crashing.files().saveTo(crashing.path("plan.json")));
        crashing.guardWorkIn(folder.path());
        crashing.type("training.micro_batch", "7");
        QTRY_COMPARE(folder.entryList({"*.json"}).size(), 1);
        QVERIFY(QFile::copy(folder.filePath(folder.entryList({"*.json"}).first()), folder.filePath("left.json")));
        crashing.writeFile("plan.json", formatJson(smallPlan().with("name", "Written after the crash").json()));

        WindowDriver next;
        next.guardWorkIn(folder.path());
        QCOMPARE(next.written("training.micro_batch"), "7");
        QVERIFY(next.isWindowModified() && next.session().file().empty());
        QVERIFY(next.get<ui::NoticeBar>().isVisible());
    }

    void saveAsksBeforeReplacingAnotherProgramsChanges() {
        WindowDriver window;
        const auto savedBatch = [&] {
            return *PlanDocument::open(ui::toPath(window.path("plan.json"))).find("training.micro_batch");
        };
        QVERIFY(window.files().saveTo(window.path("plan.json")));
        window.type("training.micro_batch", "3");
        window.writeFile("plan.json", formatJson(smallPlan().with("training.micro_batch", 9).json()));
        {
            const MessageAnswerer answerer(QMessageBox::Cancel);
            window.pickFromMenu("Save");
            QVERIFY(answerer.messages().value(0).contains("Another program changed"));
            QCOMPARE(savedBatch(), Json(9));
        }
        const MessageAnswerer answerer(QMessageBox::Discard); // labelled "Replace Its Changes"
        window.pickFromMenu("Save");
        window.pickFromMenu("Save");
        QCOMPARE(answerer.messages().size(), 1);
        QCOMPARE(savedBatch(), Json(3));
    }

    void aFileChangedElsewhereIsNoticed() {
        WindowDriver window;
        QVERIFY(window.files().saveTo(window.path("plan.json")));
        auto& notice = window.get<ui::NoticeBar>();
        for (const int batch : {5, 6}) {
            QVERIFY(notice.isHidden());
            window.writeFile("plan.json", formatJson(smallPlan().with("training.micro_batch", batch).json()));
            QTRY_VERIFY(!notice.isHidden());
            window.get<QPushButton>("noticeAction").click();
            QCOMPARE(window.written("training.micro_batch"), QString::number(batch));
            QVERIFY(!window.session().isModified());
        }
    }

    void reloadingKeepsTheOtherProgramsChanges() {
        WindowDriver window;
        QVERIFY(window.files().saveTo(window.path("plan.json")));
        window.type("training.micro_batch", "3");
        window.writeFile("plan.json", formatJson(smallPlan().with("training.micro_batch", 9).json()));
        const MessageAnswerer answerer(QMessageBox::Discard);
        QVERIFY(window.files().reload());
        QVERIFY(answerer.messages().at(0).contains("in another file"));
        QCOMPARE(window.written("training.micro_batch"), "9");
    }

    void aSectionOfTheWrongShapeCanBeMendedInTheWindow() {
        WindowDriver window;
        window.load(smallPlan().with("training", Json::array({1})));
        window.type("training.micro_batch", "3");
        QCOMPARE(window.written("training"), R"({"micro_batch":3})");
    }

    void everyReportIsWrittenBeforeTheWindowCloses() {
        WindowDriver window;
        for (const char* name : {"first.md", "second.md"})
            window.get<ui::ExchangeActions>().saveReport(window.path(name));
        QVERIFY(window.close());
        QVERIFY(QFile::exists(window.path("first.md")) && QFile::exists(window.path("second.md")));
    }

    void theWindowFitsASmallScreen() {
        WindowDriver window;
        const QSize least = window.minimumSizeHint();
        QCOMPARE(least.boundedTo({1024, 600}), least);
    }

    void aPagesShortcutMovesTheFocusIntoIt() {
        WindowDriver window;
        window.press(Qt::Key_G, Qt::ControlModifier);
        window.press(Qt::Key_7, Qt::ControlModifier);
        QCOMPARE(window.focusWidget(), &window.get<QPushButton>("makeItFit"));
    }

    void everyControlHasAnAccessibleName() {
        WindowDriver window;
        for (QWidget* control : window.centralWidget()->findChildren<QWidget*>()) {
            const bool isPart = control->objectName().startsWith("qt_") || control->inherits("QTabBar") ||
                                control->inherits("QTabWidget") || control->inherits("QScrollArea") ||
                                control->window() != &window || control->focusProxy() != nullptr ||
                                control->objectName() == "noticeAction";
            if ((control->focusPolicy() & Qt::TabFocus) != 0 && !isPart)
                QVERIFY2(!control->accessibleName().isEmpty() ||
                             !QAccessible::queryAccessibleInterface(control)->text(QAccessible::Name).isEmpty(),
                         qPrintable(control->metaObject()->className() + (" " + control->objectName()) + " in " +
                                    control->parent()->metaObject()->className()));
        }
    }
};

HEADROOM_SUITE(SafetyTest)
#include "safety_test.moc"
