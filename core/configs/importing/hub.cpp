#include "core/configs/importing/hub.h"

#include "core/base/error.h"
#include "core/base/platform/text_file.h"
#include "core/base/spelling.h"
#include "core/base/words.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

namespace headroom {
namespace {

std::string environmentText(const char* name) {
    const char* value = std::getenv(name);
    return std::string(trimmed(replacedAll(value != nullptr ? value : "", "\r", "")));
}

std::filesystem::path hubCacheFolder() {
    for (const auto& [variable, below] : {std::pair("HF_HUB_CACHE", ""),
                                          {"HUGGINGFACE_HUB_CACHE", ""},
                                          {"HF_HOME", "hub"},
                                          {"XDG_CACHE_HOME", "huggingface/hub"},
                                          {"HOME", ".cache/huggingface/hub"}})
        if (const std::string folder = environmentText(variable); !folder.empty())
            return std::filesystem::path(folder.starts_with("~/") ? environmentText("HOME") + folder.substr(1)
                                                                  : folder) /
                   below;
    return {};
}

std::pair<std::string, std::string> repositoryAndRevision(const std::string& name) {
    const std::size_t at = name.find('@');
    return {name.substr(0, at), at == std::string::npos ? "main" : name.substr(at + 1)};
}

/// The scheme, host and port.
std::string siteOf(const std::string& url) {
    const std::size_t scheme = url.find("://");
    return scheme == std::string::npos ? "" : lowerCase(url.substr(0, url.find_first_of("/?#", scheme + 3)));
}

std::string explained(const HttpReply& reply, const std::string& site, bool hasToken) {
    const std::string host = site.substr(site.find_last_of("/@") + 1);
    if (reply.status == 0)
        return fmt::format("{} could not be reached: {}", host, reply.failure);
    if (reply.errorCode == "GatedRepo" || reply.status == 403)
        return hasToken
                   ? "it is gated, and the account behind HF_TOKEN has no access; accept its terms on the model's page"
                   : "it is gated; accept its terms on the model's page, and set HF_TOKEN";
    if (reply.errorCode == "EntryNotFound")
        return "it has no config.json, so it is not a transformers model; for an adapter, name its base model";
    if (reply.errorCode == "RevisionNotFound")
        return "it has no such revision";
    if (reply.status == 401 || reply.status == 404)
        return fmt::format("it was not found on {}: check its name or, if it is private or gated, {}", host,
                           hasToken ? "that HF_TOKEN is valid" : "set HF_TOKEN");
    return fmt::format("{} answered with status {}; try again later", host, reply.status);
}

} // namespace

bool isHubName(std::string_view name) {
    const auto [repository, revision] = repositoryAndRevision(std::string(name));
    const auto isPart = [](const std::string& part) {
        return !part.empty() && part.size() <= 96 && isNameCharacter(part.front()) && !mentions(part, "..") &&
               std::all_of(part.begin(), part.end(), [](char c) { return isNameCharacter(c) || c == '-' || c == '.'; });
    };
    const std::size_t slash = repository.find('/');
    return isPart(revision) && isPart(repository.substr(slash + 1)) &&
           (slash == std::string::npos || isPart(repository.substr(0, slash))) &&
           !isAmong(lowerCase(repository), "*.json *.yaml *.yml *.toml *.sh *.py");
}

std::optional<std::filesystem::path> cachedConfigFile(const std::string& name) {
    if (!isHubName(name))
        return {};
    const auto [repository, revision] = repositoryAndRevision(name);
    const std::filesystem::path folder = hubCacheFolder() / ("models--" + replacedAll(repository, "/", "--"));
    const std::string commit(trimmed(readBytesUpTo(folder / "refs" / revision, KiB)));
    const std::filesystem::path file = folder / "snapshots" / (isHubName(commit) ? commit : revision) / "config.json";
    std::error_code ignored;
    return std::filesystem::is_regular_file(file, ignored) ? std::optional(file) : std::nullopt;
}

std::string downloadConfig(const std::string& name, const HttpGet& get) {
    const auto failure = [&](const std::string& cause) {
        return InputError({}, fmt::format("the config of {} was not downloaded: {}", name, cause));
    };
    if (!isHubName(name))
        throw failure("a hub name has the form owner/model");
    for (const char* variable : {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})
        if (isAmong(lowerCase(environmentText(variable)), "1 on yes true"))
            throw failure(fmt::format("{} is set, and it is not in the local Hugging Face cache", variable));
    std::string endpoint = environmentText("HF_ENDPOINT");
    endpoint = endpoint.empty() ? "https://huggingface.co" : endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
    const std::string site = siteOf(endpoint);
    if (!isAmong(site, "http://* https://*"))
        throw failure("HF_ENDPOINT must start with https:// or http://");
    const std::string token = environmentText("HF_TOKEN");
    if (std::any_of(token.begin(), token.end(), [](char c) { return c <= ' ' || c > '~'; }))
        throw failure("HF_TOKEN holds characters that no token has");

    const auto [repository, revision] = repositoryAndRevision(name);
    std::string url = fmt::format("{}/{}/resolve/{}/config.json", endpoint, repository, revision);
    for (int redirects = 0; redirects < 6; ++redirects) {
        HttpReply reply = get(url, siteOf(url) == site ? token : "");
        if (reply.status == 200)
            return std::move(reply.body);
        if (reply.status / 100 != 3 || reply.location.empty())
            throw failure(explained(reply, siteOf(url), !token.empty()));
        url = reply.location;
        if (!isAmong(siteOf(url), site.starts_with("https") ? "https://*" : "http://* https://*"))
            throw failure("the server redirected to an address that is not secure");
    }
    throw failure("the server kept redirecting");
}

std::filesystem::path configInFolder(const std::filesystem::path& folder) {
    const std::string commit(trimmed(readBytesUpTo(folder / "refs" / "main", KiB)));
    return (isHubName(commit) ? folder / "snapshots" / commit : folder) / "config.json";
}

} // namespace headroom
