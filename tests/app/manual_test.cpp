#include "core/base/json_text.h"
#include "core/base/platform/text_file.h"
#include "tests/support/paths.h"
#include "tests/support/program.h"
#include "tests/support/suite.h"

#include <QDir>
#include <QProcess>
#include <QRegularExpression>
#include <nlohmann/json.hpp>

using namespace headroom;

using namespace headroom::test;

class ManualTest : public QObject {
    Q_OBJECT

    static QString textOf(const std::filesystem::path& file) {
        return QString::fromStdString(readTextFile(sourcePath(file)));
    }

    static QStringList pages() {
        QStringList pages{"README.md"};
        for (const QString& name : QDir(sourcePath("docs").c_str()).entryList({"*.md"}))
            pages << "docs/" + name;
        return pages;
    }

private slots:
    /// Every command on one of the repository's own examples, and those that take no file.
    void itsCommandsRun() {
        const ScratchFolder folder;
        QVERIFY(QFile::link(sourcePath("resources").c_str(), folder.filePath("resources")));
        QVERIFY(QDir::setCurrent(folder.path()));
        const QRegularExpression command("^ *(?:headroom|packaging/run.sh) ((?:list|schema|[a-z]+ resources/)[^#\\n]*)",
                                         QRegularExpression::MultilineOption);
        int ran = 0;
        for (const QString& page : pages()) {
            for (const QRegularExpressionMatch& match :
                 command.globalMatch(textOf(page.toStdString()).replace("\\\n", " "))) {
                const ProgramResult result = runHeadroom(QProcess::splitCommand(match.captured(1)));
                QVERIFY2(result.exitCode == 0 || result.exitCode == 1,
                         qPrintable(match.captured() + ": " + result.messages));
                ++ran;
            }
        }
        QVERIFY(QDir::setCurrent(QDir::tempPath()));
        QVERIFY(ran >= 8);
    }

    void itsLinksLeadSomewhere() {
        const QRegularExpression link("\\]\\(([^)#:]+)[)#]");
        for (const QString& page : pages())
            for (const QRegularExpressionMatch& match : link.globalMatch(textOf(page.toStdString())))
                QVERIFY2(std::filesystem::exists(sourcePath(page.toStdString()).parent_path() /
                                                 match.captured(1).toStdString()),
                         qPrintable(page + ": " + match.captured(1)));
    }

    void theManPageNamesEveryCommand() {
        const QString page = textOf("packaging/desktop/headroom.1").replace("\\-", "-");
        for (const QRegularExpressionMatch& match :
             QRegularExpression("\n  ([a-z][a-z-]+) ").globalMatch(runHeadroom({"--help"}).output))
            QVERIFY2(page.contains(QRegularExpression("\n\\.B[IR]? " + match.captured(1) + "\\b")),
                     qPrintable(match.captured(1)));
    }
};

HEADROOM_SUITE(ManualTest)
#include "manual_test.moc"
