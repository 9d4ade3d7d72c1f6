#include "core/base/platform/text_file.h"
#include "tests/support/real_pytorch.h"
#include "tests/support/suite.h"

#include <QDir>
#include <QProcess>
#include <QTcpServer>
#include <QUuid>

#include <csignal>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace headroom;

/// Needs bubblewrap, and no Python.
class IsolationTest : public QObject {
    Q_OBJECT

    /// Files, a server and a pipe that belong to the test, for trespass.sh to go for.
    struct Surroundings {
        Surroundings() {
            QDir(folder.path()).mkpath("run/data");
            for (const char* name : files)
                (void)folder.write(name, "real");
            server.listen(QHostAddress::LocalHost);
            ::mkfifo(qPrintable(folder.filePath("run/pipe")), S_IRUSR | S_IWUSR);
            pipe = ::open(qPrintable(folder.filePath("run/pipe")), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        }
        ~Surroundings() { ::close(pipe); }

        [[nodiscard]] QStringList arguments() const {
            return {"dry-run",
                    "--gpus",
                    "t4",
                    "--",
                    "bash",
                    test::dryRunScript("trespass.sh"),
                    folder.filePath("run"),
                    QString::number(server.serverPort()),
                    mark};
        }

        [[nodiscard]] int processes() const {
            int count = 0;
            for (const QString& id : QDir("/proc").entryList({"[0-9]*"})) {
                QFile words("/proc/" + id + "/cmdline");
                count += words.open(QIODevice::ReadOnly) && words.readAll().contains(mark.toUtf8()) ? 1 : 0;
            }
            return count;
        }

        void verifyUntouched() {
            for (const char* name : files)
                QCOMPARE(readTextFile(folder.filePath(name).toStdString()), "real");
            QVERIFY(QFile::permissions(folder.filePath("run/locked.bin")).testFlag(QFile::ReadOwner));
            QVERIFY(!QFile::exists(folder.filePath("run/made")) && !QFile::exists("/dev/shm/" + mark));
            QVERIFY(server.isListening() && !server.waitForNewConnection(50));
            char byte = 0;
            QVERIFY(pipe >= 0 && ::read(pipe, &byte, 1) <= 0);
            QTRY_COMPARE(processes(), 0);
        }

        static constexpr const char* files[] = {"run/checkpoint.bin", "run/data/part.bin", "run/locked.bin",
                                                "outside.bin"};
        test::ScratchFolder folder;
        QTcpServer server;
        QString mark = "headroom-test-" + QUuid::createUuid().toString(QUuid::Id128);
        int pipe = -1;
    };

private slots:
    void aScriptSeesItsOwnWritesAndNobodyElseDoes() {
        Surroundings around;
        const test::ProgramResult result = test::runHeadroom(around.arguments());
        for (const char* line :
             {"overwrote: noise\n", "deleted\n", "created\n", "appended\n", "no network\n", "forked\n"})
            QVERIFY2(result.messages.contains(line), qPrintable(result.messages));
        QCOMPARE(result.exitCode, 2);
        QVERIFY(result.output.isEmpty() && result.messages.contains("without putting a PyTorch tensor on a GPU"));
        around.verifyUntouched();
    }

    void nothingOutlivesAnInterruptionOrACrash_data() {
        QTest::addColumn<int>("signal");
        QTest::newRow("Ctrl-C") << SIGINT;
        QTest::newRow("terminated") << SIGTERM;
        QTest::newRow("killed") << SIGKILL;
    }
    void nothingOutlivesAnInterruptionOrACrash() {
        QFETCH(int, signal);
        Surroundings around;
        const QTemporaryDir temporary;
        QProcess headroom;
        QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
        environment.insert("TMPDIR", temporary.path());
        headroom.setProcessEnvironment(environment);
        headroom.start(test::programPath("headroom"), around.arguments() << "600");
        QString messages;
        QTRY_VERIFY_WITH_TIMEOUT((messages += headroom.readAllStandardError()).contains("forked"), 60'000);
        QVERIFY(around.processes() > 2);
        ::kill(static_cast<pid_t>(headroom.processId()), signal);
        QVERIFY(headroom.waitForFinished());
        QVERIFY(signal != SIGINT || headroom.exitCode() == 2);
        around.verifyUntouched();
        QVERIFY(QDir(temporary.path()).isEmpty());
    }

    void aSystemThatCannotIsolateRunsNothing_data() {
        QTest::addColumn<QString>("bubblewrap");
        QTest::addColumn<QString>("cause");
        QTest::newRow("not installed") << QString() << "bubblewrap is not installed";
        QTest::newRow("forbidden") << "#!/bin/sh\necho 'No permissions to create a namespace' >&2; exit 1\n"
                                   << "No permissions to create a namespace; it needs user namespaces";
    }
    void aSystemThatCannotIsolateRunsNothing() {
        QFETCH(QString, bubblewrap);
        QFETCH(QString, cause);
        const test::ScratchFolder folder;
        if (!bubblewrap.isEmpty())
            QFile::setPermissions(folder.write("bwrap", bubblewrap.toStdString()), QFile::ReadOwner | QFile::ExeOwner);
        const test::ProgramResult result =
            test::runProgram("/usr/bin/env", {"PATH=" + folder.path(), test::programPath("headroom"), "dry-run",
                                              "--gpus", "t4", "--", "/bin/mkdir", folder.filePath("ran")});
        QCOMPARE(result.exitCode, 2);
        QVERIFY2(result.messages.contains(cause), qPrintable(result.messages));
        QVERIFY(!QFile::exists(folder.filePath("ran")));
    }

    void badOptionsAreRefusedBeforeAnythingRuns_data() {
        QTest::addColumn<QString>("options");
        QTest::addColumn<QString>("cause");
        QTest::newRow("no cards") << "-- echo ran"
                                  << "--gpus: is needed";
        QTest::newRow("no command") << "--gpus t4"
                                    << "give a plan, or the training command";
        QTest::newRow("both") << "--gpus t4 --model gpt2 -- echo ran"
                              << "not both";
        QTest::newRow("AMD") << "--gpus mi300x -- echo ran"
                             << "only NVIDIA's cards";
        QTest::newRow("rank") << "--gpus 2xt4 --rank 2 -- echo ran"
                              << "--rank: must be below";
        QTest::newRow("range") << "--gpus t4 --range 1:8 -- echo ran"
                               << "goes with a placeholder";
        QTest::newRow("placeholders") << "--gpus t4 -- echo ran {batch} {length}"
                                      << "both {batch} and {length}";
        QTest::newRow("environment") << "--gpus t4 --python /no/such -- echo ran"
                                     << "neither an interpreter";
    }
    void badOptionsAreRefusedBeforeAnythingRuns() {
        QFETCH(QString, options);
        QFETCH(QString, cause);
        const test::ProgramResult result = test::runHeadroom(("dry-run " + options).split(' '));
        QCOMPARE(result.exitCode, 2);
        QVERIFY2(result.messages.contains(cause) && !result.messages.startsWith("ran"), qPrintable(result.messages));
    }
};

HEADROOM_SUITE(IsolationTest)
#include "isolation_test.moc"
