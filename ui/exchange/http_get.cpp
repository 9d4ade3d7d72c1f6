#include "ui/exchange/http_get.h"

#include "core/configs/importing/source.h"

#include <QEventLoop>
#include <QNetworkAccessManager>
#include <QNetworkReply>
#include <QTimer>

#include <memory>

namespace headroom::ui {

HttpReply httpGet(const std::string& url, const std::string& token, const std::function<bool()>& cancelled) {
    constexpr int patienceInMilliseconds = 20'000;
    QNetworkRequest request(QUrl(QString::fromStdString(url)));
    request.setAttribute(QNetworkRequest::RedirectPolicyAttribute, QNetworkRequest::ManualRedirectPolicy);
    request.setHeader(QNetworkRequest::UserAgentHeader, "headroom/" HEADROOM_VERSION);
    if (!token.empty())
        request.setRawHeader("Authorization", QByteArray::fromStdString("Bearer " + token));

    QNetworkAccessManager network;
    const std::unique_ptr<QNetworkReply> reply(network.get(request));
    HttpReply answer;
    const auto giveUp = [&](const char* reason) {
        answer.failure = reason;
        reply->abort();
    };
    QEventLoop loop;
    QObject::connect(reply.get(), &QNetworkReply::finished, &loop, &QEventLoop::quit);
    QObject::connect(reply.get(), &QNetworkReply::readyRead, &loop, [&] {
        answer.body += reply->readAll().toStdString();
        if (std::ssize(answer.body) > largestConfigFile.count())
            giveUp("its answer is too large to be a config");
    });
    QTimer::singleShot(patienceInMilliseconds, &loop, [&] { giveUp("it did not answer within 20 seconds"); });
    QTimer poll;
    QObject::connect(&poll, &QTimer::timeout, &loop, [&] {
        if (cancelled && cancelled())
            giveUp("the download was cancelled");
    });
    poll.start(50);
    if (!reply->isFinished())
        loop.exec();

    const int status = reply->attribute(QNetworkRequest::HttpStatusCodeAttribute).toInt();
    if (answer.failure.empty() && (status == 0 || (status == 200 && reply->error() != QNetworkReply::NoError)))
        answer.failure = reply->errorString().toStdString();
    answer.status = answer.failure.empty() ? status : 0;
    answer.errorCode = reply->rawHeader("X-Error-Code").toStdString();
    if (reply->hasRawHeader("Location"))
        answer.location =
            request.url().resolved(QUrl::fromEncoded(reply->rawHeader("Location"))).toEncoded().toStdString();
    return answer;
}

} // namespace headroom::ui
