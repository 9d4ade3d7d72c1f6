#include "core/base/error.h"
#include "core/recording/pickle.h"
#include "tests/support/suite.h"

using namespace headroom;

class PickleTest : public QObject {
    Q_OBJECT

    static QString describe(const own_run::Pickle& pickle, own_run::Pickle::Value value) {
        using Kind = own_run::Pickle::Kind;
        const Kind kind = pickle.kind(value);
        if (kind == Kind::Integer)
            return QString::number(pickle.integer(value));
        if (kind == Kind::Text)
            return QString::fromStdString(std::string(pickle.text(value)));
        if (kind == Kind::None || kind == Kind::Other)
            return kind == Kind::None ? "None" : "?";
        QStringList items;
        for (const auto item : pickle.items(value))
            items << describe(pickle, item);
        return QString(kind == Kind::Sequence ? "[%1]" : "{%1}").arg(items.join(' '));
    }

    static QString read(const std::string& bytes) {
        try {
            const own_run::Pickle pickle(bytes);
            return describe(pickle, pickle.root());
        } catch (const InputError& error) {
            return error.what();
        }
    }

private slots:
    /// Python's own pickles of {"a": [1, 300, -70000, 2**40, -2**40], "b": (None, True, 0.5), "c": [s, s]}, s = ["x"].
    void everyProtocolReadsAlike_data() {
        QTest::addColumn<QByteArray>("hex");
        QTest::newRow("0") << QByteArray(
            "286470300a56610a70310a286c70320a49310a61493330300a61492d37303030300a614c313039393531313632373737364c0a614c"
            "2d313039393531313632373737364c0a617356620a70330a284e4930310a46302e350a7470340a7356630a70350a286c70360a286c"
            "70370a56780a70380a616167370a61732e");
        QTest::newRow("1") << QByteArray(
            "7d71002858010000006171015d7102284b014d2c014a90eefeff4c313039393531313632373737364c0a4c2d313039393531313632"
            "373737364c0a655801000000627103284e4930310a473fe000000000000074710458010000006371055d7106285d71075801000000"
            "78710861680765752e");
        QTest::newRow("2") << QByteArray(
            "80027d71002858010000006171015d7102284b014d2c014a90eefeff8a060000000000018a060000000000ff655801000000627103"
            "4e88473fe000000000000087710458010000006371055d7106285d7107580100000078710861680765752e");
        QTest::newRow("4") << QByteArray(
            "80049549000000000000007d94288c0161945d94284b014d2c014a90eefeff8a060000000000018a060000000000ff658c0162944e"
            "88473fe000000000000087948c0163945d94285d948c01789461680765752e");
    }

    void everyProtocolReadsAlike() {
        QFETCH(QByteArray, hex);
        const std::string bytes = QByteArray::fromHex(hex).toStdString();
        QCOMPARE(read(bytes), "{a [1 300 -70000 1099511627776 -1099511627776] b [None 1 ?] c [[x] [x]]}");
        for (std::size_t length = 0; length < bytes.size(); ++length)
            QVERIFY2(read(bytes.substr(0, length)).startsWith("is cut off"), qPrintable(read(bytes.substr(0, length))));
    }

    void whatWouldRunCodeIsRefused() {
        QVERIFY(read("cbuiltins\nprint\n(tR.").contains("opcode GLOBAL at byte 0 would import or execute"));
        QVERIFY(read("\x80\x04\x8c\x01m\x8c\x01n\x93.").contains("opcode STACK_GLOBAL at byte 8"));
        for (const char opcode : std::string("Rbio\x81\x92\x82\x83\x84PQ"))
            QVERIFY(read(std::string("NN") + opcode + "N.").startsWith("was refused"));
    }

    void damageIsNamed() {
        for (const char* bytes : {".", "e.", "](a.", "(e.", "NNa.", "}(Nu.", "]NNs.", "h\x05.", "N(.",
                                  "Nr\xff\xff\xff\x7f.", "Ix\n.", "\xff"})
            QVERIFY2(read(bytes).startsWith("is damaged"), bytes);
        QVERIFY(read("\x80\x06N.").contains("protocol 6"));
        QVERIFY(read("\x8d\xff\xff\xff\xff\xff\xff\xff\xff").startsWith("is cut off"));
    }

    void listsFilledInTurnTakeLinearRoom() {
        constexpr std::size_t rounds = 20'000;
        std::string bytes = "]\x94]\x94";
        for (std::size_t round = 0; round < rounds; ++round)
            bytes += std::string("h\0K\1a0h\1K\2a0", 12);
        const own_run::Pickle pickle(bytes + ".");
        QCOMPARE(pickle.items(pickle.root()).size(), rounds);
        for (const auto item : pickle.items(pickle.root()))
            QCOMPARE(pickle.integer(item), 2);
        QVERIFY(pickle.itemCount() < 8 * rounds);
    }

    void deepNestingTakesNoStack() {
        const own_run::Pickle pickle("N" + std::string(300'000, '\x85') + ".");
        QCOMPARE(pickle.items(pickle.root()).size(), 1U);
    }

    void aFileOfEmptyListsIsStopped() { QVERIFY(read(std::string(8 << 20, ']') + ".").contains("far more values")); }
};

HEADROOM_SUITE(PickleTest)
#include "pickle_test.moc"
