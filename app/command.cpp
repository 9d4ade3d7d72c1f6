#include "app/command.h"

#include "core/base/error.h"
#include "core/base/platform/text_file.h"
#include "core/base/size_text.h"
#include "core/plan/input_files.h"

#include <nlohmann/json.hpp>

#include <charconv>

namespace headroom {
namespace {

/// A pipe is not opened, since it can be read only once.
std::optional<PlanDocument> planInFile(const std::string& file) {
    try {
        std::error_code ignored;
        return std::filesystem::is_regular_file(file, ignored) ? std::optional(PlanDocument::open(file)) : std::nullopt;
    } catch (const InputError&) {
        return {};
    }
}

} // namespace

Argument jsonFlag() {
    return {"--json", "Print JSON, for scripts", Argument::Kind::Flag};
}

std::string Arguments::text(const std::string& name, const std::string& fallback) const {
    return has(name) ? given_.at(name).back() : fallback;
}

std::vector<std::string> Arguments::texts(const std::string& name) const {
    return has(name) ? given_.at(name) : std::vector<std::string>();
}

std::vector<std::string> Arguments::allTexts(const std::string& except) const {
    std::vector<std::string> all;
    for (const auto& [name, values] : given_)
        if (name != except)
            all.insert(all.end(), values.begin(), values.end());
    return all;
}

std::int64_t Arguments::integer(const std::string& name, std::int64_t fallback, Range<std::int64_t> range) const {
    if (!has(name))
        return fallback;
    const std::string typed = text(name);
    Json value = typed;
    std::int64_t whole = 0;
    const auto result = std::from_chars(typed.data(), typed.data() + typed.size(), whole);
    if (result.ec == std::errc() && result.ptr == typed.data() + typed.size())
        value = whole;
    else if (const auto number = parseNumber(typed))
        value = *number;
    return JsonValue(&value, name).integer(range);
}

Argument outputOption(std::string help, bool required) {
    return {.name = "--output", .help = std::move(help), .required = required, .valueName = "FILE", .shortName = "-o"};
}

Argument forceFlag() {
    return {"--force", "Replace the output file if it exists", Argument::Kind::Flag};
}

void checkOutputSparesInputs(const Arguments& arguments, const std::string& option) {
    const std::string output = arguments.text(option);
    if (std::error_code ignored; !std::filesystem::is_regular_file(output, ignored))
        return; // nothing is there to lose
    checkSparesInput("/dev/stdin", output, "this command's standard input");
    for (const std::string& input : arguments.allTexts(option)) {
        checkSparesInput(input, output, "an input of this command");
        if (const auto plan = planInFile(input))
            checkSparesSourcesOf(*plan, output);
    }
}

std::string newOutputFile(const Arguments& arguments) {
    checkOutputSparesInputs(arguments);
    std::string file = arguments.text("--output");
    if (!arguments.has("--force"))
        checkFileIsNew(file);
    return file;
}

} // namespace headroom
