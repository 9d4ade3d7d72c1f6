#include "app/plan_input.h"
#include "app/terminal.h"
#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/whatif/explore/sweep_report.h"

#include <algorithm>

namespace headroom {
namespace {

Sweep sweepAsAsked(const PlanDocument& document, const std::vector<std::string>& varied) {
    std::vector<AxisRequest> requests;
    for (const std::string& text : varied) {
        const std::size_t equals = text.find('=');
        if (equals == std::string::npos || equals == 0)
            throw InputError("--vary", "must be KEY=VALUES, as in training.micro_batch=1,2,4, not " + quoteJson(text));
        requests.push_back({text.substr(0, equals), text.substr(equals + 1)});
    }
    Sweep sweep = runSweep(document, requests);
    const auto isAnswered = [](const SweepPoint& point) { return point.outcome.has_value(); };
    if (std::none_of(sweep.points.begin(), sweep.points.end(), isAnswered))
        throw InputError({}, "every point is refused; the first for this: " + sweep.points.front().refusal,
                         document.file().string());
    return sweep;
}

ExitCode runSweepCommand(const Arguments& arguments) {
    if (!arguments.has("--vary") && !arguments.has("--limits"))
        throw InputError({}, "sweep needs --vary KEY=VALUES or --limits; see `headroom sweep --help`");
    const PlanDocument document = givenPlan(arguments);
    Json json = Json::object();
    std::string text;
    if (arguments.has("--vary")) {
        const Sweep sweep = sweepAsAsked(document, arguments.texts("--vary"));
        json = sweepJson(sweep);
        text = sweepText(sweep);
    }
    if (arguments.has("--limits")) {
        const std::vector<PlanLimit> limits = limitsOf(document);
        json["limits"] = limitsJson(limits);
        text += (text.empty() ? "" : "\n") + limitsText(limits);
    }
    if (arguments.has("--json"))
        printJson(json);
    else
        printText(text);
    return ExitCode::Success;
}

} // namespace

Command sweepCommand() {
    return {"sweep", "Show the peak along one or two settings, and how far each can go",
            withPlanArguments(
                {{.name = "--vary",
                  .help = "A setting and its values: 1,2,4 or 100..400:25 or 512..8192:x2. Give it twice for a map. "
                          "At most " +
                          std::to_string(mostSweepPoints) + " points",
                  .kind = Argument::Kind::Values,
                  .valueName = "KEY=VALUES"},
                 {"--limits", "Find the largest micro-batch, the longest sequence and the fewest GPUs",
                  Argument::Kind::Flag},
                 jsonFlag()}),
            runSweepCommand};
}

} // namespace headroom
