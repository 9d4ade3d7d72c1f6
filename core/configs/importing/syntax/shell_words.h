#pragma once

#include "core/configs/importing/syntax/pasted_shell.h"
#include "core/configs/importing/syntax/shell.h"

#include <optional>

namespace headroom {

inline constexpr std::size_t mostExpandedBytes = 4 << 20;

ShellWord asOneWord(const ShellWords& words);
/// The variable's name that the text starts with; empty if there is none.
std::string leadingName(std::string_view text);

struct ShellState {
    ShellVariables variables;
    ShellDialect dialect = ShellDialect::Posix;
    std::size_t expandedBytes = 0;
    int nesting = 0;
};

/// Reads words, with their quotes and expansions.
class WordReader {
public:
    WordReader(std::string_view text, ShellState& state, int line) : text_(text), state_(state), line_(line) {}

    /// The whole text, as between double quotes.
    ShellWord expandedText();

protected:
    [[nodiscard]] bool atEnd() const { return at_ >= text_.size(); }
    [[nodiscard]] char peek() const { return atEnd() ? '\0' : text_[at_]; }
    [[nodiscard]] std::string_view rest() const { return text_.substr(at_); }
    [[nodiscard]] bool atAnyOf(std::string_view characters) const {
        return !atEnd() && characters.find(peek()) != std::string_view::npos;
    }

    std::string_view take(std::size_t count = 1);
    /// Takes the mark that continues a line, with the line's end.
    bool skipContinuation();
    /// Whether a mark is at hand that fails to continue its line, since spaces or a comment follow it.
    [[nodiscard]] bool atSpoiltContinuation() const;
    /// One word as written, which may expand to none or several.
    ShellWords readWord(bool splits);

    std::string_view text_;
    ShellState& state_;
    int line_;
    std::size_t at_ = 0;

private:
    [[nodiscard]] bool atContinuationMark() const;
    [[nodiscard]] bool atExpansion() const;
    /// The next character, less a sign that escapes it.
    char takeLiteral();
    void readQuotation(ShellWords& words);
    void readInQuotes(ShellWords& words);
    /// What lies between the bracket at hand and its partner.
    std::string_view takeBracketed();
    std::optional<ShellWords> arithmetic(std::string_view expression);
    std::optional<ShellWords> parameter(std::string_view inside);
    std::optional<ShellWords> takeExpansion();
    void readExpansion(ShellWords& words, bool splits);
    void appendSplit(ShellWords& words, const ShellWord& value);
};

} // namespace headroom
