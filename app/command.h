#pragma once

#include "core/base/json_reader.h"

#include <map>
#include <span>

namespace headroom {

enum class ExitCode : std::uint8_t {
    Success = 0,
    Negative = 1, ///< the answer is no: it does not fit, nothing was found, the probe ran out of memory
    BadInput = 2, ///< or the question cannot be answered
};

struct Argument {
    enum class Kind : std::uint8_t {
        Flag,
        Value,
        Values, ///< several positionals, or an option that may be repeated
        Rest,   ///< every word after "--", unread
    };
    std::string name; ///< "PLAN" for a positional, "--json" for an option
    std::string help;
    Kind kind = Kind::Value;
    bool required = false;
    std::string valueName;            ///< shown in the help after an option, such as "FILE"
    std::vector<std::string> choices; ///< in lower case; they match in any case. Empty: any text
    std::string shortName;            ///< such as "-o"
};

/// The --json flag that every command with a result takes.
Argument jsonFlag();

/// What was given on the command line, by Argument::name.
class Arguments {
public:
    explicit Arguments(std::map<std::string, std::vector<std::string>> given) : given_(std::move(given)) {}

    [[nodiscard]] bool has(const std::string& name) const { return given_.contains(name); }
    [[nodiscard]] std::string text(const std::string& name, const std::string& fallback = {}) const;
    [[nodiscard]] std::vector<std::string> texts(const std::string& name) const;
    /// Throws InputError naming the option.
    [[nodiscard]] std::int64_t integer(const std::string& name, std::int64_t fallback, Range<std::int64_t> range) const;
    /// Every value but that of the option `except`.
    [[nodiscard]] std::vector<std::string> allTexts(const std::string& except) const;

private:
    std::map<std::string, std::vector<std::string>> given_;
};

/// A subcommand. A new one is a *_command.cpp file that defines one of these, and a row in commands.cpp.
struct Command {
    std::string name;
    std::string summary;
    std::vector<Argument> arguments;
    /// Prints through app/terminal.h. An InputError becomes a message and ExitCode::BadInput.
    ExitCode (*run)(const Arguments&) = nullptr;
};

/// In the order of --help.
std::span<const Command> allCommands();

/// The -o option, and the --force flag that goes with it.
Argument outputOption(std::string help, bool required = true);
Argument forceFlag();

/// Throws InputError if `option` names a file that another argument names, standard input, or a source of a plan among
/// them.
void checkOutputSparesInputs(const Arguments& arguments, const std::string& option = "--output");

/// The path given with -o. Throws InputError if it is an input, or if it holds something and --force was not given.
std::string newOutputFile(const Arguments& arguments);

} // namespace headroom
