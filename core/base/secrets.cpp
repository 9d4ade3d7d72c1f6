#include "core/base/secrets.h"

#include "core/base/secret_names.h"
#include "core/base/secret_scanner.h"
#include "core/base/words.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {
namespace {

/// Each of these costs a search of the whole text.
constexpr std::size_t mostKnownSecrets = 64;

/// A password such as "training" is hidden beside its name, but is not looked for elsewhere.
std::vector<std::string> unusualOnes(const std::vector<std::string_view>& secrets) {
    std::vector<std::string> unusual;
    for (const std::string_view secret : secrets) {
        const bool isMixed = std::any_of(secret.begin(), secret.end(), isDecimalDigit) &&
                             !std::all_of(secret.begin(), secret.end(), isDecimalDigit);
        if (secret.size() >= (isMixed ? 7 : 16) && unusual.size() < mostKnownSecrets &&
            std::find(unusual.begin(), unusual.end(), secret) == unusual.end())
            unusual.emplace_back(secret);
    }
    return unusual;
}

void addOccurrences(std::string_view text, std::string_view secret, std::vector<std::string_view>& places) {
    for (std::size_t at = text.find(secret); at != std::string_view::npos; at = text.find(secret, at + secret.size()))
        places.push_back(text.substr(at, secret.size()));
    // A message may have cut it short.
    for (std::size_t end = text.find("…"); end != std::string_view::npos; end = text.find("…", end + 1))
        for (std::size_t length = std::min(secret.size(), end); length >= 4; --length)
            if (text.substr(end - length, length) == secret.substr(0, length))
                places.push_back(text.substr(end - length, length));
}

} // namespace

std::vector<std::string> secretsIn(std::string_view text) {
    return unusualOnes(scanForSecrets(text));
}

std::string withSecretsHidden(std::string_view text, std::span<const std::string> known) {
    std::vector<std::string_view> places = scanForSecrets(text);
    for (const std::string& secret : unusualOnes(places))
        addOccurrences(text, secret, places);
    for (const std::string& secret : known)
        addOccurrences(text, secret, places);
    if (places.empty())
        return std::string(text);
    std::vector<bool> isHidden(text.size());
    for (const std::string_view place : places)
        std::fill_n(isHidden.begin() + (place.data() - text.data()), place.size(), true);
    std::string shown;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (!isHidden[at] || text[at] == '\n')
            shown += text[at];
        else if (at == 0 || !isHidden[at - 1] || text[at - 1] == '\n')
            shown += hiddenSecret;
    }
    return shown;
}

InputError withoutSecretsOf(std::string_view text, const InputError& error) {
    std::vector<std::string> secrets;
    for (const std::string_view secret : scanForSecrets(text))
        if (secret.size() >= 4 && secrets.size() < mostKnownSecrets)
            secrets.emplace_back(secret);
    return {error.key(), withSecretsHidden(error.cause(), secrets), error.file()};
}

bool isSecretMember(std::string_view name, const Json& value) {
    if (!mayNameSecret(name))
        return false;
    if (value.is_structured())
        return !value.empty() && alwaysNamesSecret(name);
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    // A model's config names tokens of its vocabulary by number.
    const bool isTokenNumber = value.is_number() && name.ends_with("token");
    return !isHarmlessValue(text) && !isTokenNumber && (alwaysNamesSecret(name) || looksRandom(text));
}

Json jsonWithSecretsHidden(const Json& value, std::span<const std::string> known) {
    if (value.is_string())
        return withSecretsHidden(value.get_ref<const std::string&>(), known);
    if (!value.is_structured())
        return value;
    Json shown = value.is_array() ? Json::array() : Json::object();
    for (const auto& member : value.items()) {
        if (value.is_array())
            shown.push_back(jsonWithSecretsHidden(member.value(), known));
        else
            shown.get_ref<Json::object_t&>().emplace_back(withSecretsHidden(member.key(), known),
                                                          isSecretMember(member.key(), member.value())
                                                              ? Json(hiddenSecret)
                                                              : jsonWithSecretsHidden(member.value(), known));
    }
    return shown;
}

} // namespace headroom
