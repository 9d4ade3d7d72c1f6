#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace headroom {

enum class ShellDialect : std::uint8_t { Posix, PowerShell, Cmd };

/// By its prompts, its way to set variables and its way to continue a line.
ShellDialect shellDialectOf(std::string_view script);
/// What continues a command on the next line: a backslash, a backtick or a caret.
char continuationMark(ShellDialect dialect);

/// Whether the line starts with a shell's prompt, or with what a notebook puts before a command.
bool startsAsPastedCommand(std::string_view line);

/// The script with spaces in place of prompts, a notebook's "!" and "%", and the words with which Windows' shells set
/// a variable. Every value keeps its offset, so that an export can edit the script as it was written.
std::string withoutPrompts(std::string_view script, ShellDialect dialect);

} // namespace headroom
