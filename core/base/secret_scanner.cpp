#include "core/base/secret_scanner.h"

#include "core/base/secret_names.h"
#include "core/base/words.h"

#include <algorithm>
#include <set>

namespace headroom {
namespace {

/// How the tokens of well-known services start, and the fewest characters that follow.
constexpr std::pair<std::string_view, std::size_t> tokenStarts[] = {
    {"hf_", 20},           {"api_org_", 20},  {"sk-", 20},
    {"ghp_", 20},          {"gho_", 20},      {"ghs_", 20},
    {"ghu_", 20},          {"glpat-", 16},    {"xoxb-", 16},
    {"github_pat_", 20},   {"xoxp-", 16},     {"AKIA", 16},
    {"ASIA", 16},          {"wandb_v1_", 20}, {"AIza", 30},
    {"eyJ", 30},           {"dapi", 30},      {"hooks.slack.com/", 20},
    {"/api/webhooks/", 20}};

/// In a message, these follow a key's name where a file would have its value.
constexpr std::string_view wordsOfMessages = "is was has must cannot needs and or in to the a of with";

/// No search looks further than this, so that a scan takes linear time.
constexpr std::size_t longestSecret = 4096;

bool isWordCharacter(char c) {
    return isNameCharacter(c) || c == '-';
}

std::string_view leadingRun(std::string_view text, bool (*belongs)(char)) {
    return text.substr(0, std::find_if_not(text.begin(), text.end(), belongs) - text.begin());
}

std::string_view upToAnyOf(std::string_view text, std::string_view stops) {
    return text.substr(0, text.find_first_of(stops));
}

void skipAnyOf(std::string_view& text, std::string_view characters) {
    text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

bool skipStart(std::string_view& text, std::string_view start) {
    const bool starts = text.starts_with(start);
    text.remove_prefix(starts ? start.size() : 0);
    return starts;
}

/// Past blanks, and past the end of a line that is continued.
void skipToNextWord(std::string_view& text) {
    do
        skipAnyOf(text, " \t");
    while (skipStart(text, "\\\n") || skipStart(text, "`\n"));
}

/// Takes one word off the text, and returns it without its quotes.
std::string_view takeWord(std::string_view& text) {
    for (const std::string_view quote : {"\"", "'", "\\\"", "“"}) {
        if (!skipStart(text, quote))
            continue;
        const std::string_view closing = quote == "“" ? "”" : quote;
        std::size_t end = 0;
        while (end < text.size() && text[end] != '\n' && !text.substr(end).starts_with(closing))
            end += text[end] == '\\' && closing == "\"" ? 2 : 1;
        const std::string_view word = text.substr(0, end);
        text.remove_prefix(word.size());
        skipStart(text, closing);
        return word;
    }
    const std::string_view word = upToAnyOf(text, " \t\n\"';&|");
    text.remove_prefix(word.size());
    return word.substr(0, word.find_last_not_of(",)]}\\") + 1);
}

class SecretScanner {
public:
    explicit SecretScanner(std::string_view text) : text_(text) {}

    std::vector<std::string_view> scan() && {
        for (const auto& [start, fewest] : tokenStarts)
            forEach(start, [&, start = start, fewest = fewest](std::size_t at) { readToken(at, start, fewest); });
        forEach("://", [&](std::size_t at) { readUrl(from(at + 3)); });
        forEach("PRIVATE KEY-----\n", [&](std::size_t at) { readPrivateKey(at); });
        readWords();
        if (!variables_.empty()) // they are usually set before the line that shows them to be secret
            readWords();
        return std::move(found_);
    }

private:
    [[nodiscard]] std::string_view from(std::size_t at) const { return text_.substr(at, longestSecret); }

    [[nodiscard]] std::string_view lineBefore(std::size_t at) const {
        const std::size_t length = std::min(at, longestSecret);
        const std::string_view before = text_.substr(at - length, length);
        return before.substr(before.rfind('\n') + 1);
    }

    template <class Function>
    void forEach(std::string_view part, Function function) {
        for (std::size_t at = text_.find(part); at != std::string_view::npos; at = text_.find(part, at + 1))
            function(at);
    }

    /// A variable is no secret itself, but its value and its default are.
    void add(std::string_view value) {
        std::string_view rest = value;
        if (skipStart(rest, "$(") || isAmong(value, "`* os.environ* os.getenv* ${oc.env:* ${{*"))
            return;
        if (skipStart(rest, "${") || skipStart(rest, "$")) {
            const std::string_view name = leadingRun(rest, isNameCharacter);
            rest.remove_prefix(name.size());
            if (rest.empty() || isAmong(rest, "} :-* -* :=* :?*")) {
                variables_.insert(name);
                skipAnyOf(rest, ":-=");
                value = rest.starts_with('?') || rest.starts_with('$') ? "" : upToAnyOf(rest, "}");
            }
        }
        if (!isHarmlessValue(value))
            found_.push_back(value);
    }

    void readToken(std::size_t at, std::string_view start, std::size_t fewest) {
        const std::string_view rest = from(at + start.size());
        const bool isHubToken = start == "hf_"; // names such as hf_hub_enable_transfer start alike
        const std::string_view body = isHubToken ? upToAnyOf(leadingRun(rest, isNameCharacter), "_")
                                      : mentions(start, "/") || start == "eyJ" ? upToAnyOf(rest, " \t\n\"'\\,;&)")
                                                                               : leadingRun(rest, isWordCharacter);
        const bool startsWord = at == 0 || !isNameCharacter(text_[at - 1]) || text_[at - 1] == '_';
        const bool wasCutShort = body.size() >= 4 && rest.substr(body.size()).starts_with("…");
        if ((startsWord || isHubToken || mentions(start, "/")) &&
            (wasCutShort || (body.size() >= fewest && (isHubToken || start != "sk-" || looksRandom(body)))))
            found_.push_back(body);
    }

    /// "user:password@host", or "token@host".
    void readUrl(std::string_view rest) {
        const std::string_view url = upToAnyOf(rest, " \t\n\"'");
        const std::string_view first = upToAnyOf(url, ":/@");
        std::string_view after = url.substr(first.size());
        if (after.starts_with('@') && !mentions(upToAnyOf(after.substr(1), "/"), "@")) {
            if (first.size() >= 8)
                add(first);
            return;
        }
        after = upToAnyOf(url, "/").find(':') != std::string_view::npos ? url.substr(url.find(':') + 1) : "";
        const std::string_view authority = upToAnyOf(after, "/");
        const bool isPort = authority.find_first_not_of("0123456789") == std::string_view::npos;
        // A password may hold "@" or "/" itself, and a message may have cut the URL before its "@".
        const std::size_t end = mentions(authority, "@") ? authority.rfind('@')
                                : mentions(after, "@")   ? after.find('@')
                                                         : after.find("…");
        if (isPort || end == std::string_view::npos)
            return;
        add(after.substr(0, end));
        if (looksRandom(first))
            add(first);
    }

    void readPrivateKey(std::size_t at) {
        if (!mentions(lineBefore(at), "BEGIN"))
            return;
        const std::string_view body = from(text_.find('\n', at) + 1);
        add(body.substr(0, body.find("-----END")));
    }

    void readWords() {
        for (std::size_t at = 0; at < text_.size();) {
            const std::string_view word = leadingRun(text_.substr(at), isWordCharacter);
            if (word == "login" || word == "sshpass" || word == "curl")
                readCommand(word, at);
            else if (const bool isSecretVariable = variables_.contains(word); !word.empty())
                if (isSecretVariable || (mayHaveValue(word, at) && mayNameSecret(word)))
                    readValueOf(word, at, isSecretVariable || alwaysNamesSecret(word));
            at += std::max<std::size_t>(word.size(), 1);
        }
    }

    /// A quick test that spares most words of a sentence the look at their names.
    [[nodiscard]] bool mayHaveValue(std::string_view word, std::size_t at) const {
        std::string_view rest = from(at + word.size());
        skipAnyOf(rest, "\\\"'] \t");
        skipStart(rest, "is ");
        return word.starts_with('-') || rest.starts_with('=') || rest.starts_with(':') ||
               looksRandom(upToAnyOf(rest.substr(0, 64), " \t\n"));
    }

    /// `wandb login KEY`, `login("KEY")`, `echo KEY | docker login`, `docker login -p KEY` and `curl -u me:KEY`.
    void readCommand(std::string_view command, std::size_t at) {
        const std::string_view before = lineBefore(at);
        const bool takesKey = command == "login" && isAmong(trimmed(before), "*wandb *swanlab *comet *-cli *auth");
        if (const std::size_t echo = before.rfind("echo ");
            echo < before.size() && mentions(before.substr(echo), "|")) {
            std::string_view piped = before.substr(echo + 5);
            skipStart(piped, "-n ");
            add(takeWord(piped));
        }
        std::string_view rest = from(at + command.size());
        if (skipStart(rest, "(") && (rest.starts_with('"') || rest.starts_with('\'')))
            return add(takeWord(rest));
        if (!rest.starts_with(' '))
            return;
        std::string_view previous;
        for (int count = 0; count < 16; ++count) {
            skipToNextWord(rest);
            const std::string_view word = takeWord(rest);
            if (word.empty() || word.starts_with('#'))
                return;
            if (command == "curl" && isAmong(previous, "-u --user") && mentions(word, ":"))
                add(word.substr(word.find(':') + 1));
            else if (command != "curl" && !isAmong(word, "-* *://*") &&
                     (isAmong(previous, "-p -k") || (takesKey && previous != "--host")))
                add(word);
            previous = word;
        }
    }

    /// `name=value`, `name: value`, `"name": "value"` and `--name value`. After any other name and a blank, only a
    /// value that looks random counts, since that is also how a sentence goes on.
    void readValueOf(std::string_view name, std::size_t at, bool isCertain) {
        const std::string_view before = lineBefore(at);
        if (before.ends_with('$') || (before.ends_with("${") && !isAmong(from(at + name.size()), ":-* :=*")))
            return;
        std::string_view rest = from(at + name.size());
        skipAnyOf(rest, "\\\"']");
        skipAnyOf(rest, " \t");
        const bool hasColon = skipStart(rest, ":");
        const bool isAssigned = skipStart(rest, "=");
        const bool isFlag = name.starts_with('-') && !hasColon && !isAssigned;
        if (hasColon && before.ends_with("${"))
            skipStart(rest, "-");
        if (isFlag && (skipStart(rest, ",") || (trimmed(before) == "-" && rest.starts_with('\n')))) {
            skipAnyOf(rest, " \t\n"); // the next item of a list of arguments
            skipStart(rest, "- ");
        }
        if (isAssigned && rest.starts_with(' ') && text_[at + name.size()] == '=')
            return; // in a shell, that sets it to nothing
        skipToNextWord(rest);
        const bool startsLine = hasColon && before.find_first_not_of(" \t-#\"'") == std::string_view::npos;
        if (const std::string_view opening = trimmed(upToAnyOf(rest, "\n#"));
            isCertain && startsLine && (opening.empty() || isAmong(opening, "| |- |+ > >- >+ { [")))
            return readBlock(rest.substr(upToAnyOf(rest, "\n").size()), before.size());
        if (!hasColon && !isAssigned && skipStart(rest, "is "))
            isCertain = false;
        const std::string_view line = upToAnyOf(rest, "\n");
        std::string_view value = takeWord(rest);
        if (isAmong(value, wordsOfMessages) || (isFlag && value.starts_with("--")) || isHarmlessValue(value))
            return;
        if (isAmong(value, "Bearer Basic Token bearer") && skipStart(rest, " "))
            value = takeWord(rest);
        else if (value.data() == line.data() && startsLine && !isAmong(before, "*\" *'"))
            value = trimmed(line.substr(0, line.find(" #"))); // YAML's plain text runs to the end of the line
        else if (isAmong(value, "[* {*") && hasColon)
            value = line.substr(0, std::min(line.find_first_of("]}"), line.size() - 1) + 1);
        if ((isCertain && (hasColon || isAssigned || isFlag)) || looksRandom(value))
            add(value);
    }

    /// The lines that are indented further than the key which they belong to.
    void readBlock(std::string_view rest, std::size_t keyIndent) {
        while (skipStart(rest, "\n")) {
            const std::string_view line = upToAnyOf(rest, "\n");
            if (line.find_first_not_of(" \t") <= keyIndent)
                return;
            add(trimmed(line));
            rest.remove_prefix(line.size());
        }
    }

    std::string_view text_;
    std::vector<std::string_view> found_;
    std::set<std::string_view> variables_; ///< those that stand where a credential does
};

} // namespace

std::vector<std::string_view> scanForSecrets(std::string_view text) {
    return SecretScanner(text).scan();
}

} // namespace headroom
