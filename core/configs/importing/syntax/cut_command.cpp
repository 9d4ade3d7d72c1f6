#include "core/configs/importing/syntax/cut_command.h"

#include "core/base/words.h"

#include <fmt/format.h>

#include <algorithm>

namespace headroom {
namespace {

/// The rest of the command's last line, the blank lines and comments below it, and the next line of code.
struct LinesBelow {
    std::vector<std::string_view> gap;
    std::string_view next;
};

LinesBelow linesBelow(std::string_view text, char mark) {
    LinesBelow lines;
    while (!text.empty() && lines.next.empty()) {
        const std::string_view line = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(line.size() + 1, text.size()));
        const std::string_view code = trimmed(line);
        if (lines.gap.empty() || code.empty() || code.starts_with('#') || code == std::string_view(&mark, 1))
            lines.gap.push_back(line);
        else
            lines.next = line;
    }
    return lines;
}

std::string_view nameOfMark(char mark) {
    return mark == '`' ? "backtick" : mark == '^' ? "caret" : "backslash";
}

/// For a command whose last line has the mark, or has it inside a comment.
std::optional<CommandCut> cutDespiteMark(const LinesBelow& lines, const CommandEnding& ending) {
    const std::string_view mark = nameOfMark(ending.mark);
    int number = ending.line;
    for (const std::string_view line : lines.gap) {
        const std::string_view code = trimmed(line);
        const bool isFirst = number == ending.line;
        if (code.starts_with(ending.mark) && code.size() > 1)
            return CommandCut{number, fmt::format("a comment follows the {}", mark)};
        if (code.starts_with(ending.mark) && !line.ends_with(ending.mark))
            return CommandCut{number, fmt::format("a space follows the {}", mark)};
        if (isFirst && code.starts_with('#') && code.ends_with(ending.mark))
            return CommandCut{number, fmt::format("the {} is part of a comment", mark)};
        if (!code.starts_with(ending.mark) && isFirst)
            return {};
        if (!code.starts_with(ending.mark))
            return CommandCut{number, code.empty() ? "this line is blank" : "this line is a comment"};
        ++number;
    }
    return {};
}

/// For a command whose last line has no mark, though other lines around it have.
std::optional<CommandCut> cutForLackOfMark(const LinesBelow& lines, const CommandEnding& ending) {
    const std::string_view mark = nameOfMark(ending.mark);
    const auto hasMark = [&](std::string_view line) { return trimmed(line).ends_with(ending.mark); };
    if (const auto comment = std::ranges::find_if(lines.gap, hasMark); comment != lines.gap.end())
        return CommandCut{ending.line + static_cast<int>(comment - lines.gap.begin()),
                          fmt::format("this line is a comment, which its {} does not continue", mark)};
    if (ending.kind != CommandEnding::Kind::Command ||
        (!hasMark(lines.next) && !mentions(ending.command, std::string{ending.mark, '\n'})))
        return {};
    return CommandCut{ending.line, trimmed(lines.gap.front()).empty()
                                       ? fmt::format("this line has no {} at its end", mark)
                                       : fmt::format("this line ends in a comment, and not in a {}", mark)};
}

} // namespace

std::optional<CommandCut> findCut(const CommandEnding& ending) {
    const LinesBelow lines = linesBelow(ending.after, ending.mark);
    if (lines.next.empty())
        return {};
    const std::string_view next = trimmed(lines.next);
    const std::string_view word = next.substr(0, next.find_first_of(" \t"));
    const bool isIndented = lines.next.find_first_not_of(" \t") > ending.command.find_first_not_of(" \t");
    const bool isOverride = mentions(word, "=") && !word.empty() && (word.front() < 'A' || word.front() > 'Z');
    const bool mayBeArgument = isOverride || isAmong(word, "$* \"$* *.py *.yaml *.yml *.toml *.json");
    using enum CommandEnding::Kind;
    std::optional<CommandCut> cut = ending.kind == NoArguments ? std::nullopt : cutDespiteMark(lines, ending);
    // A mark that is left over at the end of a command does no harm if another command follows.
    if (cut && ending.kind == Command && !word.starts_with('-') && !mayBeArgument &&
        (!isIndented || isAmong(word, ";* )* }* |* &* >* 2>*")))
        return {};
    if (!cut && (word.starts_with('-') || (isIndented && mayBeArgument && ending.kind == Command)))
        cut = cutForLackOfMark(lines, ending);
    if (cut)
        cut->cause = fmt::format("{}, so the shell ends the command here, and line {} is no part of it. Mend this line "
                                 "if the rest should count, or delete the rest",
                                 cut->cause, ending.line + std::ssize(lines.gap));
    return cut;
}

} // namespace headroom
