#include "core/configs/importing/syntax/pasted_shell.h"

#include "core/base/spelling.h"
#include "core/base/words.h"
#include "core/configs/importing/syntax/shell_words.h"

#include <algorithm>

namespace headroom {
namespace {

std::size_t pastBlanks(std::string_view line, std::size_t offset) {
    return std::min(line.find_first_not_of(" \t", offset), line.size());
}

/// Past the "(base) " and "In [3]: " that environments and IPython put first.
std::size_t pastEnvironmentNames(std::string_view line) {
    std::size_t at = pastBlanks(line, 0);
    if (line.substr(at).starts_with("In [") && mentions(line, "]: "))
        at = pastBlanks(line, line.find("]: ") + 2);
    while (line.substr(at).starts_with('(')) {
        const std::size_t closing = line.find_first_of(") ", at);
        if (closing == std::string_view::npos || line[closing] != ')')
            break;
        at = pastBlanks(line, closing + 1);
    }
    return at;
}

bool isCmdPrompt(std::string_view text) {
    return text.size() > 3 && text.substr(1).starts_with(":\\") &&
           text.find('>') < std::min(text.find(" -"), text.find(" >"));
}

bool isPowerShellPrompt(std::string_view text) {
    return (text.starts_with("PS ") || text.starts_with("PS>")) && mentions(text, ">");
}

/// Whether `head` is what a Unix shell prints before this sign.
bool isUnixPromptHead(std::string_view head, char sign) {
    const std::vector<std::string> words = splitAt(head, " ");
    if (words.empty())
        return sign == '$' || sign == '%';
    if (words.size() > 4 || head.find_first_of("=\"'{") != std::string_view::npos || head.starts_with('-') ||
        words.front().ends_with(':'))
        return false;
    if (mentions(words.front(), "@")) // user@host:~$, [user@host dir]$, user@host dir %
        return true;
    if (head.ends_with(' '))
        return words.size() == 1 && sign != '#' && sign != '>' && isAmong(words.front(), "~* /*");
    if (sign == '>')
        return isAmong(head, "Singularity Apptainer");
    return words.size() == 1 || (words.size() == 2 && mentions(words.front(), ":")); // bash-5.1$, host:dir user$
}

/// Zero if the text starts with none.
std::size_t lengthOfPrompt(std::string_view text, bool followsEnvironment) {
    if (isPowerShellPrompt(text) || isCmdPrompt(text))
        return text.find('>') + 1;
    if (text.starts_with("❯"))
        return std::string_view("❯").size();
    if (text.starts_with("➜")) { // oh-my-zsh: the folder follows, then perhaps a branch and a mark for changes
        std::size_t at = std::min(text.find(' ', pastBlanks(text, std::string_view("➜").size())), text.size());
        while (isAmong(text.substr(pastBlanks(text, at)), "git:(* ✗*"))
            at = std::min(text.find(' ', pastBlanks(text, at)), text.size());
        return at;
    }
    const std::size_t sign = text.find_first_of("$#%>");
    if (sign == std::string_view::npos)
        return 0;
    const bool mayLackSpace =
        isAmong(text.substr(0, sign), "[*@*]") || (sign < text.find(' ') && mentions(text.substr(0, sign), "@"));
    if (sign + 1 < text.size() && text[sign + 1] != ' ' && !mayLackSpace)
        return 0;
    return (sign == 0 && followsEnvironment) || isUnixPromptHead(text.substr(0, sign), text[sign]) ? sign + 1 : 0;
}

/// With the environments' names before it. Zero if the line starts with none.
std::size_t endOfPrompt(std::string_view line) {
    const std::size_t start = pastEnvironmentNames(line);
    const bool followsEnvironment = start > pastBlanks(line, 0);
    const std::size_t length = lengthOfPrompt(line.substr(start), followsEnvironment);
    return length > 0 || trimmed(line).starts_with("In [") ? start + length : 0;
}

/// Of the prompt that a shell shows for a command's later lines. Zero if the line starts with none.
std::size_t endOfSecondPrompt(std::string_view line) {
    const std::size_t start = pastBlanks(line, 0);
    const std::string_view word = line.substr(start, line.find_first_of(" \t", start) - start);
    return isAmong(word, "> >> >>> More? dquote> quote> ...:") ? start + word.size() : 0;
}

/// After a continued line, "> train.log" is a redirection, and "> --bf16" is a prompt.
bool goesOnWithArguments(std::string_view text) {
    const std::vector<std::string> words = splitAt(text, " \t");
    return !words.empty() && (isAmong(words.front(), "-* #* *.py *.yaml *.yml *=* torchrun deepspeed python* \\ ` ^") ||
                              mentions(text, " --"));
}

void blankOut(std::string& line, std::size_t count) {
    std::fill_n(line.begin(), std::min(count, line.size()), ' ');
}

/// Turns the `width` characters from `at`, which hold a variable's name and what separates it from its value, into
/// "NAME=" with spaces in front.
void writeAssignment(std::string& line, std::size_t at, std::size_t width, const std::string& name) {
    line.replace(at, width, std::string(width - name.size() - 1, ' ') + name + '=');
}

/// "!command", "%env NAME=VALUE", "%env NAME VALUE", "%cd folder" and "%%bash".
void removeNotebookSigns(std::string& line) {
    const std::size_t start = pastBlanks(line, 0);
    const std::string word = line.substr(start, line.find(' ', start) - start);
    if (word.starts_with("%%"))
        return blankOut(line, line.size());
    if (!isAmong(word, "%env %set_env %run %sx %system"))
        return blankOut(line, word.starts_with('!') || word.starts_with('%') ? line.find_first_not_of("!%", start) : 0);
    blankOut(line, start + word.size());
    const std::size_t nameAt = pastBlanks(line, 0);
    const std::string name = leadingName(std::string_view(line).substr(nameAt));
    const std::size_t valueAt = line.find_first_not_of(" =", nameAt + name.size());
    if (word.ends_with("env") && !name.empty() && valueAt != std::string::npos && valueAt > nameAt + name.size())
        writeAssignment(line, nameAt, valueAt - nameAt, name);
}

/// `$env:NAME = VALUE` and `$name = VALUE`, at the start of each of the line's statements.
void rewritePowerShellAssignments(std::string& line) {
    for (std::size_t at = 0; at < line.size(); at = std::min(line.find(';', at), line.size()) + 1) {
        at = pastBlanks(line, at);
        const std::string_view rest = std::string_view(line).substr(at);
        if (!rest.starts_with('$'))
            continue;
        const std::size_t nameAt = lowerCase(rest.substr(0, 5)) == "$env:" ? 5 : 1;
        const std::string name = leadingName(rest.substr(nameAt));
        const std::size_t equals = pastBlanks(rest, nameAt + name.size());
        if (!name.empty() && rest.substr(equals).starts_with('='))
            writeAssignment(line, at, pastBlanks(rest, equals + 1), name);
    }
}

/// `set NAME=VALUE`, `set "NAME=VALUE"`, and comments.
void rewriteCmdStatement(std::string& line) {
    const std::size_t start = pastBlanks(line, 0);
    const std::string lower = lowerCase(line.substr(start));
    if (lower.starts_with("rem ") || lower.starts_with("::"))
        line[start] = '#';
    if (!lower.starts_with("set "))
        return;
    blankOut(line, start + 3);
    const std::size_t quote = pastBlanks(line, 0);
    if (const std::size_t equals = line.find('='); equals != std::string::npos && line[quote] == '"')
        line.replace(quote, equals + 1 - quote, line.substr(quote + 1, equals - quote) + '"');
}

} // namespace

ShellDialect shellDialectOf(std::string_view script) {
    if (script.starts_with("#!") && !mentions(script.substr(0, script.find('\n')), "pwsh"))
        return ShellDialect::Posix;
    int backticks = 0;
    ShellDialect dialect = ShellDialect::Posix;
    for (const std::string_view written : linesOf(script)) {
        const std::string_view line = trimmed(written.substr(pastEnvironmentNames(written)));
        const std::string lower = lowerCase(line);
        if (line.starts_with('#'))
            continue;
        // In bash, a backtick at the end of a line closes a command substitution, which began in the middle of one.
        const bool endsInBacktick = line.ends_with('`') && backticks == 0 && std::ranges::count(line, '`') == 1;
        backticks = endsInBacktick ? 0 : static_cast<int>((backticks + std::ranges::count(line, '`')) % 2);
        if ((endsInBacktick && !line.ends_with("=`")) || isPowerShellPrompt(line) || lower.starts_with("$env:"))
            return ShellDialect::PowerShell;
        const bool setsVariable = lower.starts_with("set ") && isAmong(splitAt(line, " ").at(1), "*=*");
        if (line.ends_with(" ^") || isCmdPrompt(line) || lower == "@echo off" || setsVariable)
            dialect = ShellDialect::Cmd;
    }
    return dialect;
}

char continuationMark(ShellDialect dialect) {
    return dialect == ShellDialect::PowerShell ? '`' : dialect == ShellDialect::Cmd ? '^' : '\\';
}

bool startsAsPastedCommand(std::string_view line) {
    return endOfPrompt(line) > 0 || line.starts_with('!') || lowerCase(line).starts_with("$env:") ||
           (line.starts_with('$') && mentions(line, " = ")) || (line.starts_with('%') && !line.starts_with("%YAML"));
}

std::string withoutPrompts(std::string_view script, ShellDialect dialect) {
    std::string bare(script);
    bool isContinued = false;
    bool hadSecondPrompt = false;
    for (const std::string_view written : linesOf(script)) {
        std::string line(written);
        const std::size_t second = endOfSecondPrompt(line);
        hadSecondPrompt = second > 0 && (!isContinued || hadSecondPrompt || goesOnWithArguments(line.substr(second)));
        blankOut(line, hadSecondPrompt ? second : 0);
        if (!isContinued) {
            blankOut(line, endOfPrompt(line));
            if (dialect == ShellDialect::PowerShell)
                rewritePowerShellAssignments(line);
            else if (dialect == ShellDialect::Cmd)
                rewriteCmdStatement(line);
            else
                removeNotebookSigns(line);
        }
        const std::string_view code = trimmed(line);
        isContinued = !code.starts_with('#') && (code.ends_with('\\') || code.ends_with(continuationMark(dialect)));
        if (!line.empty())
            bare.replace(written.data() - script.data(), line.size(), line);
    }
    return bare;
}

} // namespace headroom
