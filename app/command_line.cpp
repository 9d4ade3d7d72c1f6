// The only file that includes CLI11, which is slow to compile.
#include "app/command_line.h"

#include "core/base/error.h"
#include "core/base/spelling.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <filesystem>

namespace headroom {
namespace {

void declareArgument(CLI::App& parser, const Argument& argument) {
    const std::string names = argument.shortName.empty() ? argument.name : argument.shortName + "," + argument.name;
    if (argument.kind == Argument::Kind::Rest) {
        parser.footer("-- " + argument.name + "...\n  " + argument.help);
        return;
    }
    if (argument.kind == Argument::Kind::Flag) {
        parser.add_flag(names, argument.help)->disable_flag_override();
        return;
    }
    std::string shown = argument.valueName;
    for (const std::string& choice : argument.choices)
        shown += (shown.empty() ? "" : "|") + choice;
    CLI::Option* option = parser.add_option(names, CLI::callback_t(), argument.help);
    option->required(argument.required)->type_name(shown);
    if (argument.kind == Argument::Kind::Values && argument.name.starts_with('-'))
        option->take_all();
    else if (argument.kind == Argument::Kind::Values)
        option->expected(1, -1)->allow_extra_args();
}

Arguments collectArguments(const CLI::App& parser, const Command& command, const std::vector<std::string>& rest = {}) {
    std::map<std::string, std::vector<std::string>> given;
    for (const Argument& argument : command.arguments) {
        std::vector<std::string> values =
            argument.kind == Argument::Kind::Rest ? rest : parser.get_option(argument.name)->results();
        if (values.empty())
            continue;
        if (argument.kind == Argument::Kind::Value && values.size() > 1)
            throw InputError(argument.name, "is given more than once");
        for (std::string& value : values) {
            if (argument.choices.empty())
                break;
            if (std::find(argument.choices.begin(), argument.choices.end(), lowerCase(value)) == argument.choices.end())
                throw InputError(argument.name,
                                 "must be " + listAlternatives(argument.choices) + ", not \"" + value + '"');
            value = lowerCase(value);
        }
        given.emplace(argument.name, std::move(values));
    }
    return Arguments(std::move(given));
}

[[noreturn]] void refuseExtra(const std::string& word, const std::vector<Argument>& arguments,
                              const std::string& help) {
    std::vector<std::string> options{"--help"};
    for (const Argument& argument : arguments)
        if (argument.name.starts_with('-'))
            options.push_back(argument.name);
    const bool isOption = word.starts_with('-');
    const std::string hint = isOption ? didYouMean(word, options) : "";
    throw InputError({}, (isOption ? "unknown option \"" : "unexpected argument \"") + word + '"' +
                             (hint.empty() ? help : hint));
}

/// Returns false if the help was asked for.
bool parseWords(CLI::App& parser, const std::vector<Argument>& arguments, std::vector<std::string> words) {
    const std::string help = "; see `" + parser.get_name() + " --help`";
    for (const Argument& argument : arguments)
        declareArgument(parser, argument);
    parser.allow_extras();
    std::reverse(words.begin(), words.end());
    try {
        parser.parse(words);
    } catch (const CLI::CallForHelp&) {
        return false;
    } catch (const CLI::ParseError& error) {
        throw InputError({}, error.what() + help);
    }
    for (const std::string& extra : parser.remaining())
        if (extra != "--")
            refuseExtra(extra, arguments, help);
    return true;
}

Request parseCommand(const Command& command, const std::vector<std::string>& words) {
    CLI::App parser(command.summary, "headroom " + command.name);
    const bool takesRest = std::ranges::count(command.arguments, Argument::Kind::Rest, &Argument::kind) > 0;
    const auto dashes = takesRest ? std::ranges::find(words, "--") : words.end();
    if (!parseWords(parser, command.arguments, {words.begin(), dashes}))
        return {.text = parser.help()};
    return {.command = &command,
            .arguments = collectArguments(parser, command, {dashes == words.end() ? dashes : dashes + 1, words.end()})};
}

std::string overview() {
    std::string text = "Headroom tells whether a training run will fit in GPU and host memory.\n\n"
                       "Usage: headroom [FILE...]        Open the window\n"
                       "       headroom COMMAND ...      Needs no display; each command takes --help\n"
                       "       headroom --help | --version\n\nCommands:\n";
    for (const Command& command : allCommands())
        text += "  " + command.name + std::string(10 - command.name.size(), ' ') + command.summary + '\n';
    return text + "\nExit status: 0 success, or it fits; 1 it does not fit; 2 bad input, or it cannot tell.\n";
}

/// A bare word that is no file was meant as a command.
void checkWindowFile(const std::string& file) {
    std::error_code ignored;
    if (std::filesystem::exists(file, ignored))
        return;
    if (file.find_first_of("./") != std::string::npos)
        throw InputError({}, "cannot be read: No such file or directory", file);
    std::vector<std::string> names;
    for (const Command& command : allCommands())
        names.push_back(command.name);
    const std::string hint = didYouMean(file, names);
    throw InputError({}, '"' + file + "\" is neither a command nor a file" +
                             (hint.empty() ? "; see `headroom --help`" : hint));
}

} // namespace

Request parseCommandLine(int argc, const char* const* argv) {
    std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
    if (!words.empty() && words[0] == "help") {
        words.erase(words.begin());
        words.emplace_back("--help");
    }
    for (const Command& command : allCommands())
        if (!words.empty() && lowerCase(words[0]) == command.name)
            return parseCommand(command, {words.begin() + 1, words.end()});
    if (!words.empty() && !words[0].starts_with('-'))
        checkWindowFile(words[0]);

    const Command window{.arguments = {{"FILE", "", Argument::Kind::Values}, {"--version", "", Argument::Kind::Flag}}};
    CLI::App parser("", "headroom");
    if (!parseWords(parser, window.arguments, words))
        return {.text = overview()};
    const Arguments arguments = collectArguments(parser, window);
    if (arguments.has("--version"))
        return {.text = "headroom " HEADROOM_VERSION "\n"};
    for (const std::string& file : arguments.texts("FILE"))
        checkWindowFile(file);
    return {.files = arguments.texts("FILE")};
}

} // namespace headroom
