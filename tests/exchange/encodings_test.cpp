#include "core/base/unicode.h"
#include "core/base/words.h"
#include "core/configs/exporting/edited_text.h"
#include "core/configs/exporting/export.h"
#include "tests/exchange/samples.h"
#include "tests/support/program.h"
#include "tests/support/suite.h"

#include <QStringEncoder>
#include <nlohmann/json.hpp>

#include <random>

using namespace headroom;

class EncodingsTest : public QObject {
    Q_OBJECT

    static QByteArray withMark(const QString& text, QStringEncoder::Encoding encoding) {
        return QStringEncoder(encoding, QStringEncoder::Flag::WriteBom)(text);
    }

private slots:
    void onlyTheEditedBytesChange_data() {
        QTest::addColumn<QByteArray>("before");
        QTest::addColumn<QByteArray>("after");
        const auto add = [](const char* name, const QByteArray& before) {
            QTest::newRow(name) << before << QByteArray(before).replace("64", "128");
        };
        add("GBK in YAML", "# \xd1\xb5\xc1\xb7\nbase_model: x\nsequence_len: 64 # \xb3\xa4\xb6\xc8\n# \xe4");
        add("cp1252 in a script", "# caf\xe9\r\npython t.py --max_seq_length 64 --bf16 # \x93x\x94\r\n");
        add("cp1252 in TOML", "[model] # \xe9\nflavor = '8B'\n[training]\nseq_len = 64 # \xe9t\xe9\n");
        add("GBK in JSON", "{ /* \xb3\xa4 */ \"base_model\": \"x\", \"sequence_len\": 64}");
        add("mixed line ends", "base_model: x\r\n\rsequence_len: 64\nbf16: true\r\n");
        add("no-break spaces", "base_model: x # a\u00a0b\nsequence_len:\u00a064\u00a0# c\n");
        add("typeset signs", "python t.py —run_name “a b” —max_seq_length 64 —output_dir “c”\n");
        add("a code fence", "```yaml\nbase_model: x\nsequence_len: 64\n```");
        const QString text = "base_model: x # 😀 é\r\nsequence_len: %1\r\n";
        for (const auto encoding : {QStringEncoder::Utf8, QStringEncoder::Utf16LE, QStringEncoder::Utf16BE,
                                    QStringEncoder::Utf32LE, QStringEncoder::Utf32BE})
            QTest::newRow(QStringEncoder::nameForEncoding(encoding))
                << withMark(text.arg(64), encoding) << withMark(text.arg(128), encoding);
    }

    void onlyTheEditedBytesChange() {
        QFETCH(QByteArray, before);
        QFETCH(QByteArray, after);
        const test::ScratchFolder folder;
        const PlanDocument document = importPlan(
            {.files = {folder.write("run", before.toStdString()).toStdString()}, .model = "gpt2", .gpus = "a10"});
        QCOMPARE(test::mismatches(document, "{'training.sequence_length': 64}"), "");
        const RevisedFile file = reviseOwnFiles(document.with("training.sequence_length", 128)).files.at(0);
        QCOMPARE(QByteArray::fromStdString(file.bytes), after);
    }

    void anEditBesideStrayBytesLeavesThemAlone() {
        std::mt19937 random(1);
        const auto noise = [&] {
            std::string bytes(random() % 6, ' ');
            for (char& byte : bytes)
                byte = "a\r\n\x80\xbf\xc2\xe0\xe4\xed\xa0\xf0\x9f\xf4\xff"[random() % 14];
            return bytes;
        };
        for (int round = 0; round < 2000; ++round) {
            const std::string bytes = "#" + noise() + "OLD" + noise();
            EditedText text(decodeText(bytes));
            QCOMPARE(byteOffsetsOfText(bytes).size(), text.text().size() + 1);
            text.replace(text.text().find("OLD"), 3, "newer");
            QCOMPARE(text.splicedInto(bytes), replacedAll(bytes, "OLD", "newer"));
        }
    }

    void nothingIsGuessedWithoutAMark() {
        QCOMPARE(decodeText("caf\xe9\r\n"), "caf\uFFFD\n");
        const QByteArray unmarked = withMark("base_model: x\n", QStringEncoder::Utf16LE).mid(2);
        QVERIFY(test::importRefusal({.pasted = unmarked.toStdString()}).contains("line 1 holds a zero byte"));
    }
};

HEADROOM_SUITE(EncodingsTest)
#include "encodings_test.moc"
