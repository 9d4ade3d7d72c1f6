#include "app/plan_input.h"
#include "app/terminal.h"
#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/size_text.h"
#include "core/base/spelling.h"
#include "core/plan/catalog/catalog.h"
#include "core/plan/keys/limits.h"
#include "core/whatif/explore/search_report.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {
namespace {

std::vector<std::string> lockNames() {
    std::vector<std::string> names;
    names.reserve(allLocks.size());
    for (const Lock lock : allLocks)
        names.emplace_back(nameOf(lock));
    return names;
}

Locks locksAsAsked(const Arguments& arguments) {
    const std::vector<std::string> locked = arguments.texts("--lock");
    const std::vector<std::string> released = arguments.texts("--unlock");
    Locks locks;
    for (const Lock lock : allLocks) {
        const bool isLocked = std::count(locked.begin(), locked.end(), nameOf(lock)) > 0;
        const bool isReleased = std::count(released.begin(), released.end(), nameOf(lock)) > 0;
        if (isLocked && isReleased)
            throw InputError("--lock", quoteJson(nameOf(lock)) + " is given to --unlock too");
        if (isLocked || isReleased)
            locks = locks.with(lock, isLocked);
    }
    return locks;
}

double positiveNumber(const std::string& option, const std::string& text) {
    const std::optional<double> number = parseNumber(text);
    if (!number || *number < 1e-6 || *number > 1e9)
        throw InputError(option, "must be a number above 0 and up to 1e9, not " + quoteJson(text));
    return *number;
}

Links linksAsAsked(const Arguments& arguments) {
    const auto rate = [&](const std::string& option) {
        return arguments.has(option) ? std::optional(positiveNumber(option, arguments.text(option)) * 1e9)
                                     : std::nullopt;
    };
    return {rate("--gpu-link"), rate("--network"), rate("--host-link")};
}

const Gpu& cardAsAsked(const char* option, const std::string& name) {
    if (const Gpu* card = findGpuPreset(name))
        return *card;
    std::vector<std::string> names;
    for (const Gpu& card : gpuPresets())
        names.push_back(card.preset);
    const std::string hint = didYouMean(name, names);
    throw InputError(option, "unknown GPU " + quoteJson(name) + (hint.empty() ? "; see `headroom list gpus`" : hint));
}

HardwareQuestion hardwareAsAsked(const Arguments& arguments) {
    for (const char* option : {"--gpu", "--max-gpus", "--price"})
        if (arguments.has(option) && !arguments.has("--hardware"))
            throw InputError(option, "goes with --hardware");
    HardwareQuestion question;
    for (const std::string& name : arguments.texts("--gpu"))
        if (const Gpu& card = cardAsAsked("--gpu", name);
            std::count(question.cards.begin(), question.cards.end(), card) == 0)
            question.cards.push_back(card);
    if (arguments.has("--max-gpus"))
        question.mostGpus = static_cast<int>(arguments.integer("--max-gpus", 1, limits::ranks));
    if (const Json size = arguments.text("--host-memory"); arguments.has("--host-memory"))
        question.hostMemory = JsonValue(&size, "--host-memory").size(limits::capacity);
    for (const std::string& text : arguments.texts("--price")) {
        const std::size_t equals = text.find('=');
        if (equals == std::string::npos)
            throw InputError("--price", "must be GPU=PRICE, as in a100-80gb=1.9, not " + quoteJson(text));
        question.prices[cardAsAsked("--price", text.substr(0, equals)).preset] =
            positiveNumber("--price", text.substr(equals + 1));
    }
    return question;
}

ExitCode runSearch(const Arguments& arguments) {
    const SearchOptions options{locksAsAsked(arguments), linksAsAsked(arguments), arguments.has("--exhaustive")};
    const HardwareQuestion question = hardwareAsAsked(arguments);
    const std::string output = arguments.has("--output") ? newOutputFile(arguments) : "";
    const bool forHardware = arguments.has("--hardware");
    const PlanDocument document =
        givenPlan(arguments, forHardware ? HostMemoryOption::IsTheCommands : HostMemoryOption::SetsThePlans);
    const bool showsAll = arguments.has("--all");
    const SearchResult result = forHardware ? findHardware(document, question, options) : makeItFit(document, options);
    if (arguments.has("--output") && !result.candidates.empty())
        (void)result.candidates.front().document.saveAs(output);
    if (arguments.has("--json"))
        printJson(searchJson(result, question.prices, showsAll));
    else
        printText(forHardware ? hardwareSearchText(result, question.prices, showsAll) : fittingText(result, showsAll));
    return result.candidates.empty() ? ExitCode::Negative : ExitCode::Success;
}

} // namespace

Command searchCommand() {
    using enum Argument::Kind;
    return {"search", "Find settings that make a plan fit, or the least hardware for it",
            withPlanArguments(
                {{.name = "--lock",
                  .help = "Keep this as the plan has it; the first five are locked by default",
                  .kind = Values,
                  .choices = lockNames()},
                 {.name = "--unlock", .help = "Let the search change this", .kind = Values, .choices = lockNames()},
                 {"--hardware", "Search the GPU catalogue and counts instead of the plan's cluster", Flag},
                 {.name = "--gpu",
                  .help = "With --hardware: try only this card; may be repeated",
                  .kind = Values,
                  .valueName = "PRESET"},
                 {.name = "--max-gpus",
                  .help = "With --hardware: the most to try [64, or twice the plan's]",
                  .valueName = "N"},
                 {.name = "--host-memory",
                  .help = "Each node's memory; with --hardware, the most that a node may have [any]",
                  .valueName = "SIZE"},
                 {.name = "--price",
                  .help = "With --hardware: one GPU's price for an hour; may be repeated",
                  .kind = Values,
                  .valueName = "PRESET=PRICE"},
                 {.name = "--gpu-link",
                  .help = "For step times: GB/s between GPUs of a node, one way [the card's]",
                  .valueName = "RATE"},
                 {.name = "--network",
                  .help = "For step times: GB/s out of a node [100 with NVLink, else 12.5]",
                  .valueName = "RATE"},
                 {.name = "--host-link",
                  .help = "For step times: GB/s between a GPU and its host [the card's PCIe]",
                  .valueName = "RATE"},
                 {"--all", "List the best of every framework or card, not only the short list", Flag},
                 {"--exhaustive", "Simulate every combination; the answer is the same, and far slower", Flag},
                 outputOption("Write the best plan here", false),
                 forceFlag(),
                 jsonFlag()}),
            runSearch};
}

} // namespace headroom
