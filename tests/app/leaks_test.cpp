#include "tests/app/own_files.h"
#include "tests/support/suite.h"

#include <QRegularExpression>

using namespace headroom;

/// Every made-up credential here has FAKE in it, and no output may.
class LeaksTest : public QObject {
    Q_OBJECT

    static constexpr std::string_view deepSpeedWithSecrets =
        "{\"zero_optimization\": {\"stage\": 2},\n"
        "  \"comet\": {\"enabled\": true, \"api_key\": \"FAKE10dddd\"}, \"wandb\": {\"team\": \"our-team\"},\n"
        "  \"_comment\": \"log in with token=FAKE12\", \"gradient_clipping\": 0.5,\n"
        "  \"checkpoint\": {\"upload\": \"https://me:FAKE11@a.example/x\", \"store\": [{\"password\": \"FAKE13\"}]}}";

    static constexpr std::string_view scriptWithSecrets =
        "#!/bin/bash\n"
        "export HF_TOKEN=hf_FAKE01aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\n"
        "export WANDB_API_KEY=FAKE02bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb\n"
        "wandb login FAKE05bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb\n"
        "AWS_SECRET_ACCESS_KEY=FAKE03cccc torchrun --nproc_per_node 2 train.py --per_device_train_batch_size 4 \\\n"
        "  --model_name_or_path gpt2 --token hf_FAKE07aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa --tokenizer ours --pad_token PAD "
        "\\\n"
        "  --wandb_key FAKE08 --data_url https://me:FAKE14@a.example/x --max_tokens 77 \\\n"
        "  --hub_token $HF_TOKEN --access_token FAKE09x --tag \"$WANDB_API_KEY-$(date)-1\" \\\n"
        "  --max_seq_length 64 --bf16 True --deepspeed zero.json\n";

    static void verifyClean(const QString& text) {
        QVERIFY2(!text.contains("FAKE", Qt::CaseInsensitive),
                 qPrintable(QRegularExpression(".{0,80}(?i)FAKE.{0,40}").match(text).captured()));
    }

    static QString said(const QStringList& arguments) {
        const test::ProgramResult result = test::runHeadroom(arguments);
        return result.output + result.messages;
    }

    static void verifyEveryOutput(const test::OwnFiles& files) {
        const QString plan = files.plan();
        const QString log = files.write(
            "log.txt", "+ wandb login FAKE20\n[INFO] [utils.py:1:see_memory_usage] token=FAKE21\n"
                       "[INFO] [utils.py:2:see_memory_usage] MA 1.0 GB Max_MA 2.0 GB CA 3.0 GB Max_CA 3 GB\n");
        QList<QStringList> commands{{"predict", plan},
                                    {"compare", plan, plan},
                                    {"import", plan},
                                    {"search", plan},
                                    {"diagnose", log, "--plan", plan}};
        for (const char* target : {"deepspeed", "accelerate", "axolotl", "colossalai", "megatron", "device_map"})
            commands << QStringList{"export", plan, "--to", target, "--fresh"};
        for (const QStringList& command : commands) {
            const test::ProgramResult result = test::runHeadroom(command);
            QVERIFY2(result.exitCode == 0, qPrintable(command.join(' ') + result.messages));
            verifyClean(result.output + result.messages + said(command + QStringList{"--json"}));
        }
        for (const QString suffix : {"html", "md", "csv", "json", "svg", "pdf"}) {
            const QString report = files.filePath("report." + suffix);
            verifyClean(said({"report", plan, plan, "-o", report, "--json"}));
            verifyClean(suffix == "pdf" ? said({"import", report, "--json"}) : files.read("report." + suffix));
        }
        verifyClean(said({"probe", plan, "--device", "cpu", "--steps", "1", "-o", files.filePath("result.json")}));
        verifyClean(files.read("result.json"));
    }

private slots:
    void nothingOfTheUsersFilesLeaks() {
        const test::OwnFiles files;
        (void)files.write("zero.json", deepSpeedWithSecrets);
        const QString imported = said({"import", files.write("run.sh", scriptWithSecrets), "--model",
                                       files.filePath("model"), "--gpus", "2xa10", "-o", files.plan(), "--force"});
        verifyClean(imported + files.read("plan.json"));
        QVERIFY2(
            imported.simplified().contains("comments were left out, since plans get shared (comet, wandb, _comment)"),
            qPrintable(imported));
        QVERIFY2(!imported.contains("--token is not modelled"), qPrintable(imported));
        QVERIFY(files.read("plan.json").contains("\"gradient_clipping\": 0.5"));
        verifyEveryOutput(files);

        files.setInPlan("training.micro_batch", 1);
        files.setInPlan("training.sequence_length", 32);
        files.setInPlan("strategy.config.zero_optimization.stage", 1);
        const test::ProgramResult script = files.exportOnto("run.sh", "script");
        const test::ProgramResult config = files.exportOnto("zero.json", "deepspeed");
        verifyClean(script.output + script.messages + config.output + config.messages);
        QVERIFY2(script.output.contains("--tokenizer ours --pad_token PAD") &&
                     script.output.contains(
                         "--wandb_key (hidden) --data_url https://me:(hidden)@a.example/x --max_tokens 77"),
                 qPrintable(script.output));
        QCOMPARE(files.read("run.sh"),
                 QString(scriptWithSecrets.data()).replace("size 4", "size 1").replace("length 64", "length 32"));
        QCOMPARE(files.read("zero.json"), QString(deepSpeedWithSecrets.data()).replace("\"stage\": 2", "\"stage\": 1"));
    }

    void norDoesAPlanThatAlreadyHoldsThem() {
        const test::OwnFiles files;
        files.setInPlan("strategy.config",
                        parseJson(R"({"zero_optimization": {"stage": 2}, "comet": {"api_key": "FAKE1"},
            "_comment": "HF_TOKEN=hf_FAKE2aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"})"));
        files.setInPlan("name", "try token=FAKE3");
        files.setInPlan("notes", "data at https://me:FAKE4@a.example");
        files.setInPlan("cluster.gpus.0.name", "ours, password: FAKE5");
        files.setInPlan("model.config.use_auth_token", "FAKE6");
        files.setInPlan("model.config._name_or_path", "https://me:FAKE7@a.example/model");
        files.setInPlan("imported.unmodelled", parseJson("[{\"message\": \"--x is https://me:FAKE8@$HOST\"}]"));
        const QString before = files.read("plan.json");
        verifyEveryOutput(files);
        for (const QString command : {"search", "import"}) {
            test::runHeadroom({command, files.plan(), "-o", files.filePath(command)});
            verifyClean(files.read(command));
            QVERIFY(said({"predict", files.filePath(command)}).contains("Credentials were left out"));
        }
        QCOMPARE(files.read("plan.json"), before);
    }

    void norDoesAnError_data() {
        QTest::addColumn<QString>("text");
        for (const char* text :
             {"python t.py --per_device_train_batch_size hf_FAKE1aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
              "API_KEY=FAKE2bbbb\npython t.py --per_device_train_batch_size $API_KEY",
              "API_KEY=FAKE2bbbb\npython t.py --per_device_train_batch_size 1 --bf16 $API_KEY",
              "base_model: x\nsequence_len: [https://me:FAKE3@a.example]",
              "base_model: x\nhub_token: FAKE4\nhub_token: FAKE5", "{\"train_batch_size\": 1, \"api_key\": FAKE6}",
              "{\"train_batch_size\": 1, \"api_key\": \"FAKE7}", "[model]\nflavor = '8B'\napi_key = FAKE8"})
            QTest::newRow(text) << text;
    }

    void norDoesAnError() {
        QFETCH(QString, text);
        const test::ProgramResult result =
            test::runHeadroom({"import", "--text", text, "--model", "gpt2", "--gpus", "t4"});
        QCOMPARE(result.exitCode, 2);
        verifyClean(result.messages);
    }
};

HEADROOM_SUITE(LeaksTest)
#include "leaks_test.moc"
