#include "core/base/platform/text_file.h"
#include "tests/support/examples.h"
#include "tests/support/local_world.h"
#include "tests/support/paths.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

using namespace headroom;

using namespace headroom::test;

/// Keeps the table of what works with what in docs/strategies.md true.
class CompatibilityTest : public QObject {
    Q_OBJECT

    static QStringList cellsOf(const QString& row) {
        QStringList cells = row.mid(1, row.size() - 2).split('|');
        for (QString& cell : cells)
            cell = cell.trimmed().remove('`');
        return cells;
    }

private slots:
    void eachCellIsTrue() {
        const QString manual = QString::fromStdString(readTextFile(sourcePath("docs/strategies.md")));
        const QStringList rows =
            manual.mid(manual.indexOf("| In `training` |")).section("\n\n", 0, 0).split('\n', Qt::SkipEmptyParts);
        const QStringList kinds = cellsOf(rows.front());
        QCOMPARE(kinds.size(), 11);
        QVERIFY(rows.size() >= 14);
        for (const QString& row : rows.mid(2)) {
            const QStringList cells = cellsOf(row);
            for (qsizetype column = 1; column < kinds.size(); ++column) {
                Json plan = tinyPlan(tinyLlama(), 2, "{'training': {'weights': 'bf16'}}").json();
                plan["training"].update(Json::parse("{" + cells[0].toStdString() + "}"));
                plan["strategy"]["kind"] = kinds[column].toStdString();
                if (kinds[column] == "deepspeed")
                    plan["strategy"]["config"]["zero_optimization"]["stage"] = 3;
                const QString refusal = refusalOf(PlanDocument(plan));
                QVERIFY2(cells[column] == (refusal.isEmpty() ? "yes" : "no"),
                         qPrintable(cells[0] + " under " + kinds[column] + ": " + refusal));
            }
        }
    }
};

HEADROOM_SUITE(CompatibilityTest)
#include "compatibility_test.moc"
