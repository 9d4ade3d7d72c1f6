#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/secrets.h"
#include "core/base/words.h"
#include "tests/support/suite.h"

#include <QRegularExpression>
#include <nlohmann/json.hpp>

using namespace headroom;

class SecretsTest : public QObject {
    Q_OBJECT

private slots:
    /// What is between « and » must be hidden, and nothing else.
    void onlyCredentialsAreHidden_data() {
        QTest::addColumn<QString>("marked");
        for (const char* text : {
                 "export WANDB_API_KEY=«hush» && python t.py",
                 "HUGGING_FACE_HUB_TOKEN='«a b»' MY_KEY=«hush» DB_PASS=«hush» torchrun",
                 "$env:HF_TOKEN = \"«hush»\"",
                 "t.py --wandb_key «hush» --token=«hush» --access-token \"«hush»\" --lr 1e-4",
                 "t.py --hub_token \\\n    «hush» \\\n    --bf16",
                 "['--token', '«hush»', '--bf16']",
                 "args:\n  - --token\n  - «hush»\n  - --bf16",
                 "wandb login «hush» # mine",
                 "wandb login --relogin --host https://w.example «hush»; ls",
                 "docker login -u me -p «hush» registry.example",
                 "echo «hush» | docker login --password-stdin",
                 "wandb.login(key=\"«0123456789abcdef»\"); login('«hush»')",
                 "os.environ[\"HF_TOKEN\"] = \"«hush»\"",
                 "curl -u me:«hush» -H \"Authorization: Bearer «hush»\" https://a.example",
                 "aws configure set aws_secret_access_key «abcdEFGH1234»",
                 "--data https://me:«p@ss»@a.example/x s3://id:«a/b+c»@bucket",
                 "git clone https://«0123abcd4567»@a.example/x",
                 "https://a.example/x?part=1&token=«hush»&sig=«abcdef123456»",
                 "--run_name try-hf_«aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa»-2",
                 "# sk-«proj-abcdefghij0123456789» AKIA«ABCDEFGHIJKLMNOP»",
                 "K=«hush»\nt.py --token $K --hub_token ${HF_TOKEN:-«hush»}",
                 "PASSWORD=«hunter22»\nt.py --note a«hunter22»b",
                 "hub_token: «two words» # mine\nlr: 1",
                 "api_key: >-\n  «hush»\nlr: 1",
                 "credentials:\n  «user: me»\n  «word: hush»\nlr: 1",
                 "{\"comet\": {\"apiKey\": \"«hu\\\"sh»\", \"project\": \"p\"}}",
                 "--config \"{\\\"api_key\\\": \\\"«hush»\\\"}\"",
                 "# my token is «abcdef012345»",
                 "-----BEGIN PRIVATE KEY-----\n«abc»\n«def»\n-----END PRIVATE KEY-----",
                 "the model https://me:«hu»… is no preset",
                 // Innocent from here on.
                 "--tokenizer gpt2 --max_tokens 4096 --pad_token PAD --eos-token end --tokenizer_name a1b2c3d4e5f6",
                 "special_tokens:\n  pad_token: \"<pad>\"\n  bos_token: s\ntokens:\n  - a\nnum_key_value_heads: 8",
                 "--use_auth_token True --token $HF_TOKEN --hub_token \"${HF_TOKEN}\" --token --bf16",
                 "export HF_TOKEN=$(cat ~/.token) TOKENIZERS_PARALLELISM=false JSON_KEY=text\nHF_TOKEN= python t.py",
                 "--input_key context_messages --token_file /a/b1234567890 --api_key_path k.txt",
                 "https://a.example:8080/x@y git@a.example:x/y ssh://git@a.example/x",
                 "hf_hub_enable_hf_transfer_for_everything task-specific-long-name-of-a-run",
                 "--revision 0123456789abcdef0123456789abcdef01234567 # login node only",
                 "--wandb_key is not modelled. secrets.sh, line 3: hub_token: must be a single value",
             })
            QTest::newRow(text) << text;
    }

    void onlyCredentialsAreHidden() {
        QFETCH(QString, marked);
        const std::string text = QString(marked).remove("«").remove("»").toStdString();
        const QString hidden = marked.replace(QRegularExpression("«[^»]*»"), "(hidden)");
        QCOMPARE(QString::fromStdString(withSecretsHidden(text)), hidden);
        QCOMPARE(QString::fromStdString(withSecretsHidden(hidden.toStdString())), hidden);
    }

    void everyCutOfATextKeepsItsLines() {
        const std::string text =
            "a: \"x\\\ntoken: [\n--token '\npassword=\"a\\\nb\" u://a:b@ login( hf_\napi_key: |\n  x\n";
        for (std::size_t begin = 0; begin < text.size(); ++begin)
            for (std::size_t length = 0; begin + length <= text.size(); ++length)
                QCOMPARE(linesOf(withSecretsHidden(text.substr(begin, length))).size(),
                         linesOf(std::string_view(text).substr(begin, length)).size());
    }

    void messagesHideThemBeforeCutting() {
        const Json value = {{"pad_token", "P"}, {"image_token", 151655}, {"password", 123456}, {"url", "u://a:b@c"}};
        QCOMPARE(quoteJson(value).substr(0, 59),
                 "{\"pad_token\":\"P\",\"image_token\":151655,\"password\":\"(hidden)\"");
        QCOMPARE(InputError("k", "not u://a:b@c", "f").what(), "f: k: not u://a:(hidden)@c");
    }
};

HEADROOM_SUITE(SecretsTest)
#include "secrets_test.moc"
