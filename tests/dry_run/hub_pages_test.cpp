#include "core/configs/importing/hub.h"
#include "tests/support/suite.h"

using namespace headroom;

class HubPagesTest : public QObject {
    Q_OBJECT

    /// Stands for the hub, where every file has these bytes.
    struct Hub {
        HttpReply page(const std::string& path) {
            return downloadWithoutWeights(path,
                                          [&](const std::string&, const std::string&, std::optional<Bytes> first) {
                                              HttpReply reply{.status = first ? 206 : 200};
                                              reply.body = first ? file.substr(0, first->count()) : file;
                                              sent += reply.body.size();
                                              return reply;
                                          });
        }
        std::string header = std::string("\2\0\0\0\0\0\0\0{}", 10);
        std::string file = header + std::string(1000, 'w');
        std::size_t sent = 0;
    };

private slots:
    void initTestCase() {
        qunsetenv("HF_HUB_OFFLINE");
        qunsetenv("TRANSFORMERS_OFFLINE");
    }

    void onlyTheHeaderOfWeightsIsFetched() {
        Hub hub;
        const HttpReply reply = hub.page("/owner/model/resolve/main/model-00001-of-00002.safetensors");
        QCOMPARE(reply.status, 200);
        QCOMPARE(reply.body, hub.header);
        QCOMPARE(hub.page("/owner/model/resolve/main/pytorch_model.bin").body, "");
        QVERIFY(hub.sent < 100);
        QCOMPARE(hub.page("/owner/model/resolve/main/tokenizer.json").body, hub.file);
    }

    void nothingButModelsIsAskedFor() {
        Hub hub;
        for (const char* path : {"/api/whoami-v2", "/datasets/owner/data/resolve/main/train.parquet",
                                 "/settings/tokens", "/api/models/../whoami-v2", "@example.invalid/a/resolve/main/b"})
            QCOMPARE(hub.page(path).status, 404);
        QCOMPARE(hub.sent, 0U);
    }
};

HEADROOM_SUITE(HubPagesTest)
#include "hub_pages_test.moc"
