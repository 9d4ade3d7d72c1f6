#include "core/base/platform/text_file.h"
#include "tests/exchange/samples.h"
#include "tests/support/paths.h"
#include "tests/support/suite.h"

#include <QTest>
#include <nlohmann/json.hpp>

using namespace headroom;

class ResavedReportTest : public QObject {
    Q_OBJECT

    static QString saved(const std::string& name) {
        return QString::fromStdString(readTextFile(test::sourcePath("tests/releases/0.1.0/saved/" + name)));
    }

private slots:
    void itStillGivesItsPlan_data() {
        QTest::addColumn<QString>("text");
        const QString row = ",plan,,json,";
        const QString csv = saved("report.csv");
        QTest::newRow("semicolons")
            << QString(csv).replace(row, ";plan;;json;").replace("plan,section", "Plan;Section");
        QTest::newRow("all quoted") << QString(csv).replace(row, R"("","plan","","json",)");
        QTest::newRow("another column") << QString(csv).replace(row, "mine," + row);
        QTest::newRow("a title") << "Our run\n\n" + csv;
        QTest::newRow("spaces at line ends") << saved("report.md").replace("\n", "  \n");
        QTest::newRow("a code block") << "```json\n" + saved("report.json") + "```\n";
        QTest::newRow("sorted keys") << QString::fromStdString(
            nlohmann::json::parse(saved("report.json").toStdString()).dump(2));
    }

    void itStillGivesItsPlan() {
        QFETCH(QString, text);
        QCOMPARE(test::mismatches(importPlan({.pasted = text.toStdString()}),
                                  "{'name': 'A small run', 'training.lora.rank': 4, 'cluster.host_memory': '32GiB'}"),
                 "");
    }

    void aPlanThatIsNoLongerJsonIsToldWhy() {
        for (const auto& [text, cause] : {std::pair("// mine\n{}", "comment"),
                                          {"```json\n{}\n```", "code block"},
                                          {"{\"name\": \"a\",\n}", "remove the comma"},
                                          {"{\"format\": NaN}", "NaN"}}) {
            QString message;
            try {
                (void)PlanDocument::parse(text);
            } catch (const InputError& error) {
                message = error.what();
            }
            QVERIFY2(message.contains(cause), qPrintable(message));
        }
    }
};

HEADROOM_SUITE(ResavedReportTest)
#include "resaved_report_test.moc"
