#include "core/base/platform/text_file.h"
#include "tests/support/paths.h"
#include "tests/support/program.h"
#include "tests/support/suite.h"

#include <QDir>
#include <nlohmann/json.hpp>

#include <algorithm>

using namespace headroom;

using namespace headroom::test;

/// Holds this build to the files and outputs of each release in tests/releases. Those are never edited.
class ReleasesTest : public QObject {
    Q_OBJECT

    /// The first key that a script could read in `old` and can no longer read as the same type. Figures may change,
    /// and so may which findings, phases or candidates an array lists: an old item needs only some item like it.
    static std::string lostKey(const Json& old, const Json& now, const std::string& path) {
        if (old.is_null() || (old.is_number() && now.is_number()))
            return {};
        if (old.type() != now.type())
            return path;
        std::string lost;
        if (old.is_object())
            for (auto item = old.begin(); item != old.end() && lost.empty(); ++item)
                lost = now.contains(item.key()) ? lostKey(*item, now.at(item.key()), path + "." + item.key())
                                                : path + "." + item.key();
        if (old.is_array())
            for (const Json& item : old)
                if (std::none_of(now.begin(), now.end(),
                                 [&](const Json& each) { return lostKey(item, each, path).empty(); }))
                    return now.empty() ? path : lostKey(item, now.front(), path + "[]");
        return lost;
    }

private slots:
    void aLostKeyIsNoticed() {
        const Json old = Json::parse(R"({"devices": [{"peak": 1, "gpu": "t4"}]})");
        QCOMPARE(lostKey(old, Json::parse(R"({"devices": [{"peak": 2.5, "gpu": "", "new": 0}]})"), ""), "");
        QCOMPARE(lostKey(old, Json::parse(R"({"devices": [{"gpu": "t4"}]})"), ""), ".devices[].peak");
        QCOMPARE(lostKey(old, Json::parse(R"({"devices": [{"peak": "1", "gpu": "t4"}]})"), ""), ".devices[].peak");
    }

    void scriptsKeepWorking_data() {
        QTest::addColumn<QString>("folder");
        QTest::addColumn<QByteArray>("record");
        for (const QFileInfo& release : QDir(sourcePath("tests/releases").c_str()).entryInfoList({"[0-9]*"}))
            for (const QFileInfo& record : QDir(release.filePath() + "/commands").entryInfoList({"*.json"}))
                QTest::newRow(qPrintable(release.fileName() + " " + record.baseName()))
                    << release.filePath() << QByteArray::fromStdString(readTextFile(record.filesystemFilePath()));
    }

    void scriptsKeepWorking() {
        QFETCH(QString, folder);
        QFETCH(QByteArray, record);
        const Json recorded = Json::parse(record.toStdString());
        const ScratchFolder scratch;
        QStringList arguments;
        for (const Json& argument : recorded.at("arguments"))
            arguments << QString::fromStdString(argument).replace("$SAVED", folder).replace("$OUT", scratch.path());
        const ProgramResult result = runHeadroom(arguments);
        QVERIFY2(result.exitCode == recorded.at("exit"), qPrintable(result.messages));
        QCOMPARE(lostKey(recorded.at("output"), result.json(), ""), "");
    }
};

HEADROOM_SUITE(ReleasesTest)
#include "releases_test.moc"
