#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headroom {

/// A place where the shell ends a command, though the lines below look like more of it.
struct CommandCut {
    int line = 1;
    std::string cause;
};

/// What a command's text is followed by.
struct CommandEnding {
    enum class Kind : std::uint8_t {
        Command,
        Assignments, ///< any command that follows may be meant to get these variables
        NoArguments, ///< the script's start, or `export`: flags that follow belong to a line that is commented out
    };

    std::string_view command; ///< from the start of its first line to the end of its last word
    std::string_view after;   ///< the rest of the script
    int line = 1;             ///< of its last word
    char mark = '\\';         ///< what continues a line in this shell
    Kind kind = Kind::Command;
};

/// Lines of flags with no mark anywhere are not a cut: their marks were lost in copying, and they are joined.
std::optional<CommandCut> findCut(const CommandEnding& ending);

} // namespace headroom
