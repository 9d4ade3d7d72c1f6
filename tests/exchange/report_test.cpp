#include "core/base/format.h"
#include "core/base/json_text.h"
#include "core/prediction/text/prediction_json.h"
#include "core/reports/report.h"
#include "core/whatif/advice/advise.h"
#include "tests/exchange/samples.h"
#include "tests/support/local_world.h"
#include "tests/support/suite.h"

#include <QRegularExpression>
#include <QTest>
#include <QXmlStreamReader>
#include <nlohmann/json.hpp>

#include <algorithm>

using namespace headroom;

class ReportTest : public QObject {
    Q_OBJECT

    static PlanDocument tooLarge() {
        return test::importText("base_model: x\nsequence_len: 1024\nmicro_batch_size: 8\npeft_use_dora: true", "2x4GiB",
                                "gpt2")
            .with("model", test::jsonOf("{'config': {'model_type': 'gpt2', 'n_layer': 2}}"));
    }

    static ReportSubject subjectOf(const std::vector<PlanDocument>& documents) {
        std::vector<NamedAnswer> plans;
        plans.reserve(documents.size());
        for (const PlanDocument& document : documents)
            plans.push_back(named(advised(document)));
        return {comparePlans(std::move(plans))};
    }

    static std::vector<std::string> inEveryFormat(const ReportSubject& subject) {
        const Report report = composeReport(subject);
        return {reportHtml(report), reportMarkdown(report), reportCsv(subject), formatJson(reportJson(subject))};
    }

private slots:
    void everyFormatHoldsTheAnswerAndReopens() {
        ReportSubject subject = subjectOf({tooLarge()});
        subject.measurements = {{"Probe", "Rank 0 matched"}};
        const Prediction& prediction = subject.comparison.plans.front().answer.prediction;
        const Bytes peak = prediction.devices.front().peak.total;
        const auto fixed = std::find_if(prediction.findings.begin(), prediction.findings.end(),
                                        [](const Finding& finding) { return finding.fix.has_value(); });
        QVERIFY(fixed != prediction.findings.end());
        for (const std::string& content : inEveryFormat(subject)) {
            const QString text = QString::fromStdString(content);
            QVERIFY(text.contains("Does not fit") || text.contains("does_not_fit"));
            QVERIFY(text.contains(QString::fromStdString(formatBytes(peak))) ||
                    text.contains(QString::number(peak.count())));
            QVERIFY(text.contains("peft_use_dora") && text.contains("Rank 0 matched") &&
                    text.contains(QString::fromStdString(fixed->fix.value_or(Fix()).action).left(12)));
            QVERIFY(predictionJson(advised(importPlan({.pasted = content})).prediction) == predictionJson(prediction));
        }
    }

    void aComparisonSaysWhatDiffersAndWhy() {
        const ReportSubject subject = subjectOf(
            {tooLarge().with("name", "Eight"), tooLarge().with("name", "One").with("training.micro_batch", 1)});
        const QString markdown = QString::fromStdString(reportMarkdown(composeReport(subject)));
        QVERIFY(markdown.contains("| Micro-batch | 8 | 1 |") && markdown.contains("Memory in use falls"));
        QVERIFY(QString::fromStdString(reportCsv(subject)).contains("One,change_from_baseline,fullest GPU,logits,-"));
        QCOMPARE(reportJson(subject)["plans"].size(), 2U);
    }

    void secretsStayOut() {
        const PlanDocument document = test::importText(R"({"train_batch_size": 4, "comet": {"api_key": "hush"}})");
        for (const std::string& content : inEveryFormat(subjectOf({document})))
            QCOMPARE(content.find("hush"), std::string::npos);
    }

    void usersTextStaysText() {
        const std::string hostile =
            "=1+1</pre><script>alert(1)</script>[a](http://b) @c | ```\n# d \"e\", <!--headroom-plan-->";
        const PlanDocument document =
            tooLarge().with("name", hostile).with("notes", hostile).with("cluster.gpus.0.name", hostile);
        ReportSubject subject = subjectOf({document});
        subject.measurements = {{hostile, hostile}};
        const std::vector<std::string> formats = inEveryFormat(subject);
        for (const std::string& content : formats)
            QVERIFY(*importPlan({.pasted = content}).find("notes") == hostile);
        const QString html = QString::fromStdString(formats[0]);
        QVERIFY(!html.contains("<script") && !html.contains(QRegularExpression("(src|href)=")));
        const QString prose = QString::fromStdString(formats[1]).section("## Measurements", 0, 0);
        QVERIFY(!prose.contains("<") && !prose.contains("[a]") && !prose.contains("@c") && !prose.contains("\n# d") &&
                !prose.contains("```"));
        QVERIFY(!QString::fromStdString(formats[2]).contains(QRegularExpression("(^|\n|,)\"?=")));
        for (const ReportBlock& block : composeReport(subject).blocks) {
            QXmlStreamReader svg(
                QString::fromStdString(block.kind == ReportBlock::Kind::Chart ? block.text : "<svg/>"));
            while (!svg.atEnd())
                svg.readNext();
            QVERIFY(!svg.hasError());
        }
    }

    void markdownFitsAnIssue() {
        ReportSubject subject = subjectOf({tooLarge()});
        subject.measurements.assign(9, {"Probe", std::string(19'000, 'x')});
        const std::string markdown = reportMarkdown(composeReport(subject));
        QVERIFY(markdown.size() < 65'536 && QString::fromStdString(markdown).contains("were left out"));
        QCOMPARE(test::mismatches(importPlan({.pasted = markdown}), "{'training.micro_batch': 8}"), "");
    }
};

HEADROOM_SUITE(ReportTest)
#include "report_test.moc"
