#include "core/base/secret_names.h"

#include "core/base/spelling.h"
#include "core/base/words.h"

#include <algorithm>

namespace headroom {
namespace {

/// What comes before "token" where it means a piece of text.
constexpr std::string_view wordsOfVocabularies =
    "pad padding bos eos eot eod eoi boi eom unk sep cls mask special start end stop think image img video audio "
    "vision patch per num max min first last next new add prefix suffix middle placeholder initializer instance class "
    "concept modifier trigger response each one by at unexpected";

/// What comes before "key" where it means a field of a dataset.
constexpr std::string_view wordsOfDatasets =
    "text json input output label prompt content answer response messages column image metric sort";

/// "wandb_api_key" for "--WANDB-API-KEY2".
std::string plainSecretName(std::string_view name) {
    std::string plain = lowerCase(name.substr(0, name.find_last_not_of("0123456789_-") + 1));
    std::replace(plain.begin(), plain.end(), '-', '_');
    return plain.erase(0, plain.find_first_not_of('_'));
}

bool namesSomethingElse(std::string_view plain) {
    if (isAmong(plain, "*file *path *dir *name *stdin *_env *_type"))
        return true;
    const auto endsIn = [&](std::string_view last, std::string_view wordsBefore) {
        const std::vector<std::string> words = splitAt(plain.substr(0, plain.rfind(last)), "_.");
        return plain.ends_with(last) && !words.empty() && isAmong(words.back(), wordsBefore);
    };
    return endsIn("token", wordsOfVocabularies) || endsIn("key", wordsOfDatasets);
}

} // namespace

bool alwaysNamesSecret(std::string_view name) {
    const std::string plain = plainSecretName(name);
    const bool isVariable = std::none_of(name.begin(), name.end(), [](char c) { return c >= 'a' && c <= 'z'; });
    return (isAmong(plain, "*token *hf_token_* *password* *passwd* *passphrase* *secret *secret_* *credential "
                           "*credentials *api_key* *apikey* *access_key *accesskey *secretkey *private_key *auth_key "
                           "*account_key *accountkey *license_key *wandb_key *comet_key *swanlab_key *openai_key "
                           "*hf_key *hub_key *authorization *_auth *cookie *webhook *webhook_url *_pwd") ||
            (isVariable && isAmong(plain, "pass *_pass *_pat *_key"))) &&
           !namesSomethingElse(plain);
}

bool mayNameSecret(std::string_view name) {
    const std::string plain = plainSecretName(name);
    return alwaysNamesSecret(name) ||
           (isAmong(plain, "*key *key_* *token_* auth pass *_pass pwd pat *_pat sig *signature bearer") &&
            !namesSomethingElse(plain));
}

bool looksRandom(std::string_view value) {
    std::size_t letters = 0;
    std::size_t digits = 0;
    for (const char c : value) {
        if (!isNameCharacter(c) || c == '_')
            letters = digits = 0;
        else
            ++(isDecimalDigit(c) ? digits : letters);
        if (letters > 0 && letters + digits >= (digits > 0 ? 10 : 24))
            return true;
    }
    return false;
}

bool isHarmlessValue(std::string_view value) {
    const bool isNumber = value.find_first_not_of("0123456789.,-") == std::string_view::npos;
    return (isNumber && (value.size() < 5 || value.find_first_of(".,") != std::string_view::npos)) ||
           isAmong(lowerCase(value), "true false yes no none null ~ auto cpu disk <*> (hidden*");
}

} // namespace headroom
