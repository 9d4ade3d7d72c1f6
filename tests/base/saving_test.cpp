#include "core/base/error.h"
#include "core/base/platform/text_file.h"
#include "tests/support/program.h"
#include "tests/support/suite.h"

#include <QDir>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

using namespace headroom;

/// However a save fails, the old file stays whole.
class SavingTest : public QObject {
    Q_OBJECT

    /// Saves in a child process that `prepare` has restricted. Gives its wait status: exit 2 if the save was refused.
    static int saveInChild(const std::string& file, void (*prepare)()) {
        const pid_t child = fork();
        if (child == 0) {
            prepare();
            try {
                writeFileAtomically(file, std::string(1 << 16, 'n'));
            } catch (const InputError&) {
                _exit(2);
            }
            _exit(0);
        }
        int status = 0;
        waitpid(child, &status, 0);
        return status;
    }

    static void limitFileSize() {
        const rlimit noCore{0, 0};
        const rlimit small{1000, 1000};
        setrlimit(RLIMIT_CORE, &noCore);
        setrlimit(RLIMIT_FSIZE, &small);
    }

private slots:
    void whenTheDiskFills() {
        const test::ScratchFolder folder;
        const std::string file = folder.write("plan.json", "old").toStdString();
        const int status = saveInChild(file, [] {
            std::signal(SIGXFSZ, SIG_IGN);
            limitFileSize();
        });
        QCOMPARE(WEXITSTATUS(status), 2);
        QCOMPARE(readTextFile(file), "old");
        QCOMPARE(QDir(folder.path()).entryList(QDir::Files | QDir::Hidden), QStringList{"plan.json"});
    }

    void whenTheProcessIsKilledMidway() {
        const test::ScratchFolder folder;
        const std::string file = folder.write("plan.json", "old").toStdString();
        const int status = saveInChild(file, [] {
            std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
            limitFileSize();
        });
        QVERIFY(WIFSIGNALED(status));
        QCOMPARE(readTextFile(file), "old");
    }

    void whenTheFolderIsReadOnly() {
        const test::ScratchFolder folder;
        const std::string file = folder.write("plan.json", "old").toStdString();
        QFile::setPermissions(folder.path(), QFile::ReadOwner | QFile::ExeOwner | QFile::ReadOther | QFile::ExeOther);
        const int status = saveInChild(file, [] {
            constexpr uid_t nobody = 65534;
            if (geteuid() == 0 && setuid(nobody) != 0)
                _exit(3);
        });
        QFile::setPermissions(folder.path(), QFile::ReadOwner | QFile::WriteOwner | QFile::ExeOwner);
        QCOMPARE(WEXITSTATUS(status), 2);
        QCOMPARE(readTextFile(file), "old");
    }
};

HEADROOM_SUITE(SavingTest)
#include "saving_test.moc"
