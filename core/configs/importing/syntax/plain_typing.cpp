#include "core/configs/importing/syntax/plain_typing.h"

#include "core/base/words.h"

#include <algorithm>
#include <utility>

namespace headroom {
namespace {

constexpr std::pair<std::string_view, std::string_view> typesetSigns[] = {{"“", "\""}, {"”", "\""},   {"‘", "'"},
                                                                          {"’", "'"},  {" —", " --"}, {" –", " --"}};

/// Between plain quotes, only a dash that starts a flag and a quote that closes nothing typeset are slips.
bool isProse(std::string_view sign, std::string_view after, char quote, bool isQuotingInside) {
    if (sign.front() == ' ')
        return after.empty() || !isNameCharacter(after.front());
    return sign != "”" || quote != '"' || isQuotingInside;
}

} // namespace

std::string withPlainTyping(std::string_view script) {
    std::string plain;
    char quote = '\0';
    bool isQuotePlain = false;
    bool isQuotingInside = false;
    while (!script.empty()) {
        const auto* sign = std::find_if(std::begin(typesetSigns), std::end(typesetSigns),
                                        [&](const auto& each) { return script.starts_with(each.first); });
        const bool isTypeset = sign != std::end(typesetSigns);
        const bool startsComment =
            quote == '\0' && script.front() == '#' && (plain.empty() || mentions(" \t\n", {&plain.back(), 1}));
        const std::string_view taken = script.substr(0, isTypeset                                 ? sign->first.size()
                                                        : startsComment                           ? script.find('\n')
                                                        : script.front() == '\\' && quote != '\'' ? 2
                                                                                                  : 1);
        script.remove_prefix(taken.size());
        const bool stays = !isTypeset || (isQuotePlain && isProse(taken, script, quote, isQuotingInside));
        const std::string_view written = stays ? taken : sign->second;
        plain += written;
        isQuotingInside = stays && (taken == "“" || (isQuotingInside && taken != "”"));
        if ((written == "\"" || written == "'") && (quote == '\0' || quote == written.front())) {
            quote = quote == '\0' ? written.front() : '\0';
            isQuotePlain = quote != '\0' && stays;
        }
    }
    return plain;
}

} // namespace headroom
