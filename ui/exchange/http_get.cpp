#include "ui/exchange/http_get.h"

#include "core/configs/importing/source.h"

#include <QEventLoop>
#include <QNetworkAccessManager>
#include <QNetworkReply>
#include <QTimer>

#include <map>
#include <memory>

namespace headroom::ui {

namespace {

struct ReplyLimits {
    Bytes most;
    const char* whenTooLarge = nullptr; ///< null to ask for only that much, and keep it
    bool waitsWhileItArrives = false;
};

HttpReply getWithin(const std::string& url, const std::string& token, const ReplyLimits& limits,
                    const std::function<bool()>& cancelled) {
    constexpr int patienceInMilliseconds = 20'000;
    QNetworkRequest request(QUrl(QString::fromStdString(url)));
    request.setAttribute(QNetworkRequest::RedirectPolicyAttribute, QNetworkRequest::ManualRedirectPolicy);
    request.setHeader(QNetworkRequest::UserAgentHeader, "headroom/" HEADROOM_VERSION);
    if (!token.empty())
        request.setRawHeader("Authorization", QByteArray::fromStdString("Bearer " + token));
    if (limits.whenTooLarge == nullptr)
        request.setRawHeader("Range", "bytes=0-" + QByteArray::number(static_cast<qlonglong>(limits.most.count() - 1)));

    QNetworkAccessManager network;
    const std::unique_ptr<QNetworkReply> reply(network.get(request));
    HttpReply answer;
    const auto giveUp = [&](const char* reason) {
        answer.failure = reason;
        reply->abort();
    };
    QEventLoop loop;
    QTimer patience;
    bool hasEnough = false;
    QObject::connect(reply.get(), &QNetworkReply::finished, &loop, &QEventLoop::quit);
    QObject::connect(reply.get(), &QNetworkReply::readyRead, &loop, [&] {
        answer.body += reply->readAll().toStdString();
        if (limits.waitsWhileItArrives)
            patience.start();
        if (std::ssize(answer.body) <= limits.most.count())
            return;
        if (limits.whenTooLarge != nullptr)
            return giveUp(limits.whenTooLarge);
        answer.body.resize(limits.most.count()); // the server ignores ranges
        hasEnough = true;
        reply->abort();
    });
    QObject::connect(&patience, &QTimer::timeout, &loop, [&] { giveUp("it did not answer within 20 seconds"); });
    patience.start(patienceInMilliseconds);
    QTimer poll;
    QObject::connect(&poll, &QTimer::timeout, &loop, [&] {
        if (cancelled && cancelled())
            giveUp("the download was cancelled");
    });
    poll.start(50);
    if (!reply->isFinished())
        loop.exec();

    const int status = reply->attribute(QNetworkRequest::HttpStatusCodeAttribute).toInt();
    if (answer.failure.empty() &&
        (status == 0 || (status / 100 == 2 && !hasEnough && reply->error() != QNetworkReply::NoError)))
        answer.failure = reply->errorString().toStdString();
    answer.status = answer.failure.empty() ? status : 0;
    answer.errorCode = reply->rawHeader("X-Error-Code").toStdString();
    answer.commit = reply->rawHeader("X-Repo-Commit").toStdString();
    if (reply->hasRawHeader("Location"))
        answer.location =
            request.url().resolved(QUrl::fromEncoded(reply->rawHeader("Location"))).toEncoded().toStdString();
    return answer;
}

} // namespace

HttpReply httpGet(const std::string& url, const std::string& token, const std::function<bool()>& cancelled) {
    return getWithin(url, token, {largestConfigFile, "its answer is too large to be a config"}, cancelled);
}

HubMirror hubMirror(std::function<bool()> cancelled) {
    const HttpGetPart get = [cancelled = std::move(cancelled)](const std::string& url, const std::string& token,
                                                               std::optional<Bytes> firstBytes) {
        return getWithin(url, token, {firstBytes.value_or(GiB), firstBytes ? nullptr : "it is larger than 1 GiB", true},
                         cancelled);
    };
    return [get, pages = std::make_shared<std::map<std::string, HubPage>>()](const std::string& path) {
        if (!pages->contains(path)) {
            HttpReply reply = downloadWithoutWeights(path, get);
            (*pages)[path] = {reply.status, reply.commit, reply.errorCode, std::move(reply.body)};
        }
        return pages->at(path);
    };
}

} // namespace headroom::ui
