#pragma once

#include "core/configs/importing/syntax/cut_command.h"

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// What starts the unknown part of a word.
inline constexpr std::string_view expansionSigns = "$`%";

struct ShellWord {
    std::string text;
    int line = 1;
    std::size_t begin = 0;
    std::size_t end = 0;
    bool isBorrowed = false;      ///< one of several that a variable was split into, so it has no offsets of its own
    bool isUnknown = false;       ///< part of it needs the script to run; that part is left as it is written
    std::set<std::string> doubts; ///< the variables in it that are set under a condition
};

using ShellWords = std::vector<ShellWord>;
using ShellVariables = std::map<std::string, ShellWords>;

struct ShellCommand {
    ShellWords words;
    std::map<std::string, ShellWord> environment; ///< the variables about GPUs and the allocator, as they then stood
    std::size_t end = 0;                          ///< of its last word as written
    ShellVariables variables;                     ///< all of them, if it may start another shell
    std::optional<CommandCut> cut;
};

struct ShellScript {
    std::vector<ShellCommand> commands;
    std::map<std::string, ShellWord> writtenFiles; ///< here-documents, by the name of the file that they go to
    std::map<std::string, ShellWord> batchOptions; ///< of #SBATCH lines, such as "nodes"
    std::set<std::string> sourcedFiles;
};

/// Splits a script into commands, expanding its own variables, arrays, arithmetic and functions. Nothing is run,
/// and this process's environment is not read. Throws InputError with the line and the cause.
ShellScript parseShell(std::string_view text, ShellVariables variables = {});

/// The value of whole-number arithmetic with + - * / and brackets, as text; empty if it is anything else.
std::string shellArithmetic(std::string_view expression);

} // namespace headroom
