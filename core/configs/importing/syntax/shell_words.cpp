#include "core/configs/importing/syntax/shell_words.h"

#include "core/base/spelling.h"
#include "core/base/words.h"
#include "core/configs/importing/syntax/config_node.h"

#include <algorithm>
#include <utility>

namespace headroom {

namespace {

void appendTo(ShellWord& word, const ShellWord& part) {
    word.text += part.text;
    word.isUnknown = word.isUnknown || part.isUnknown;
    word.doubts.insert(part.doubts.begin(), part.doubts.end());
}

} // namespace

ShellWord asOneWord(const ShellWords& words) {
    ShellWord whole = words.empty() ? ShellWord() : words.front();
    for (std::size_t index = 1; index < words.size(); ++index) {
        whole.text += ' ';
        appendTo(whole, words[index]);
    }
    return whole;
}

std::string leadingName(std::string_view text) {
    return {text.begin(), std::find_if_not(text.begin(), text.end(), isNameCharacter)};
}

ShellWord WordReader::expandedText() {
    ShellWords words{{.line = line_}};
    if (++state_.nesting > deepestConfigNesting)
        failAtLine(line_, "its expansions are nested too deeply");
    while (!atEnd())
        readInQuotes(words);
    --state_.nesting;
    return asOneWord(words);
}

std::string_view WordReader::take(std::size_t count) {
    const std::string_view taken = text_.substr(at_, count);
    at_ += taken.size();
    line_ += static_cast<int>(std::count(taken.begin(), taken.end(), '\n'));
    return taken;
}

bool WordReader::atContinuationMark() const {
    return peek() == '\\' || peek() == continuationMark(state_.dialect);
}

bool WordReader::skipContinuation() {
    if (!atContinuationMark() || (at_ + 1 < text_.size() && text_[at_ + 1] != '\n'))
        return false;
    take(2);
    return true;
}

bool WordReader::atSpoiltContinuation() const {
    if (peek() != continuationMark(state_.dialect))
        return false;
    const std::size_t next = text_.find_first_not_of(" \t", at_ + 1);
    return next > at_ + 1 && (next == std::string_view::npos || text_[next] == '\n' || text_[next] == '#');
}

bool WordReader::atExpansion() const {
    if (state_.dialect != ShellDialect::Cmd)
        return peek() == '$' || (peek() == '`' && state_.dialect == ShellDialect::Posix);
    const std::string name = peek() == '%' ? leadingName(rest().substr(1)) : "";
    return !name.empty() && (isDecimalDigit(name.front()) || rest().substr(name.size() + 1).starts_with('%'));
}

char WordReader::takeLiteral() {
    // The mark that continues a line is also the one that escapes, so on Windows a backslash stays in a path.
    return take(peek() == continuationMark(state_.dialect) ? 2 : 1).back();
}

ShellWords WordReader::readWord(bool splits) {
    const std::size_t begin = at_;
    ShellWords words{{.line = line_}};
    bool hasQuotes = false;
    while (!atEnd() && !atAnyOf(" \t\n;&|<>()") && !atSpoiltContinuation()) {
        hasQuotes = hasQuotes || atAnyOf("'\"");
        if (skipContinuation()) {
            if (peek() == '-')
                break;
        } else if (atAnyOf("'\""))
            readQuotation(words);
        else if (atExpansion())
            readExpansion(words, splits);
        else
            words.back().text += takeLiteral();
    }
    const std::string_view written = text_.substr(begin, at_ - begin);
    if (!hasQuotes || words.size() > 1 || mentions(written, "@"))
        std::erase_if(words, [](const ShellWord& word) { return word.text.empty() && word.doubts.empty(); });
    for (ShellWord& word : words) {
        if (words.size() == 1) {
            word.begin = begin;
            word.end = at_;
        }
        word.isBorrowed = word.end == 0;
    }
    return words;
}

void WordReader::readQuotation(ShellWords& words) {
    const int line = line_;
    const char quote = take().front();
    while (peek() != quote) {
        if (atEnd())
            failAtLine(line, "this quotation is never closed");
        if (quote == '"')
            readInQuotes(words);
        else
            words.back().text += take();
    }
    take();
}

void WordReader::readInQuotes(ShellWords& words) {
    if (skipContinuation())
        return;
    if (atSpoiltContinuation()) // between quotes it ends nothing
        return void(take());
    if (atExpansion())
        return readExpansion(words, false);
    const bool isEscape = atContinuationMark() && mentions("$`\"\\", text_.substr(at_ + 1, 1));
    words.back().text += isEscape ? takeLiteral() : take().back();
}

std::string_view WordReader::takeBracketed() {
    const char opening = peek();
    const char closing = opening == '(' ? ')' : opening == '{' ? '}' : '`';
    int depth = 1;
    for (std::size_t index = at_ + 1; index < text_.size(); ++index) {
        depth += text_[index] == closing ? -1 : text_[index] == opening ? 1 : 0;
        if (depth == 0) {
            const std::string_view whole = take(index + 1 - at_);
            return whole.substr(1, whole.size() - 2);
        }
    }
    failAtLine(line_, "this expansion is never closed");
}

std::optional<ShellWords> WordReader::arithmetic(std::string_view expression) {
    std::string marked;
    for (std::size_t index = 0; index < expression.size(); ++index) {
        const char before = index == 0 ? ' ' : expression[index - 1];
        const bool startsName = isNameCharacter(expression[index]) && !isDecimalDigit(expression[index]) &&
                                !isNameCharacter(before) && before != '$' && before != '{';
        marked.append(startsName ? "$" : "").push_back(expression[index]);
    }
    ShellWord result = WordReader(marked, state_, line_).expandedText();
    result.text = shellArithmetic(result.text);
    return result.text.empty() ? std::nullopt : std::optional(ShellWords{result});
}

std::optional<ShellWords> WordReader::parameter(std::string_view inside) {
    if (inside == "@" || inside == "*")
        return state_.variables.contains("@") ? state_.variables.at("@") : ShellWords();
    const std::string name = leadingName(inside);
    std::string_view operation = inside.substr(name.size());
    const auto found = state_.variables.find(name);
    const bool isSet = found != state_.variables.end();
    if (operation.empty() || operation == "[@]" || operation == "[*]")
        return isSet ? std::optional(found->second) : std::nullopt;
    operation.remove_prefix(operation.starts_with(':') ? 1 : 0);
    if (!operation.starts_with('-') && !operation.starts_with('='))
        return {};
    if (isSet && !asOneWord(found->second).text.empty())
        return found->second;
    const ShellWords fallback{
        WordReader(replacedAll(replacedAll(operation.substr(1), "\"", ""), "'", ""), state_, line_).expandedText()};
    if (operation.starts_with('='))
        state_.variables[name] = fallback;
    return fallback;
}

std::optional<ShellWords> WordReader::takeExpansion() {
    if (peek() == '%') { // cmd's %NAME% and %1
        take();
        const std::string_view name = take(leadingName(rest()).size());
        take(peek() == '%' ? 1 : 0);
        return parameter(name);
    }
    take(peek() == '$' ? 1 : 0);
    if (state_.dialect == ShellDialect::PowerShell && lowerCase(rest().substr(0, 4)) == "env:")
        take(4);
    if (peek() == '{')
        return parameter(takeBracketed());
    if (atAnyOf("(`")) {
        const bool isArithmetic = rest().starts_with("((");
        const std::string_view inside = takeBracketed();
        if (trimmed(inside).starts_with('#') && !mentions(inside, "\n")) // the way to comment inside a command
            return ShellWords();
        return isArithmetic ? arithmetic(inside) : std::nullopt;
    }
    if (atAnyOf("@*"))
        return parameter(take());
    return parameter(take(leadingName(rest()).size()));
}

void WordReader::readExpansion(ShellWords& words, bool splits) {
    const std::size_t begin = at_;
    const std::optional<ShellWords> value = takeExpansion();
    if (!value) { // a command's text is left out, since it may hold a secret
        const std::string_view written = text_.substr(begin, at_ - begin);
        return appendTo(
            words.back(),
            {.text = written.find_first_of(" \t\n") == std::string_view::npos ? std::string(written) : "$(…)",
             .isUnknown = true});
    }
    for (const ShellWord& part : *value) {
        state_.expandedBytes += part.text.size() + 32 * (1 + part.doubts.size());
        if (state_.expandedBytes > mostExpandedBytes)
            failAtLine(line_, "its variables expand to more than any launch line holds");
        if (&part != value->data())
            words.push_back({.line = part.line});
        if (value->size() > 1 && words.back().text.empty())
            words.back() = part;
        else if (!splits)
            appendTo(words.back(), part);
        else
            appendSplit(words, part);
    }
}

void WordReader::appendSplit(ShellWords& words, const ShellWord& value) {
    int line = value.line;
    const bool isSeveral = value.text.find_first_of(" \t\n") != std::string::npos;
    words.back().doubts.insert(value.doubts.begin(), value.doubts.end());
    for (const char c : value.text) {
        line += c == '\n' ? 1 : 0;
        if (c != ' ' && c != '\t' && c != '\n') {
            words.back().line = isSeveral ? line : words.back().line;
            words.back().text += c;
            words.back().isUnknown = words.back().isUnknown || (value.isUnknown && mentions(expansionSigns, {&c, 1}));
        } else if (!words.back().text.empty()) {
            state_.expandedBytes += 32;
            words.push_back({.line = line});
        }
    }
}

} // namespace headroom
