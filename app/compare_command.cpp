#include "app/command.h"
#include "app/terminal.h"
#include "core/base/error.h"
#include "core/whatif/explore/comparison_report.h"

#include <nlohmann/json.hpp>

namespace headroom {
namespace {

ExitCode runCompare(const Arguments& arguments) {
    const std::vector<std::string> files = arguments.texts("PLAN");
    if (files.size() < 2)
        throw InputError("PLAN", "compare needs at least two plans; the first is the baseline");
    std::vector<NamedAnswer> plans;
    plans.reserve(files.size());
    for (const std::string& file : files)
        plans.push_back(named(Answer::to(openRun(file))));
    const PlanComparison comparison = comparePlans(std::move(plans));
    if (arguments.has("--json"))
        printJson(comparisonJson(comparison));
    else
        printText(comparisonText(comparison));
    return ExitCode::Success;
}

} // namespace

Command compareCommand() {
    return {"compare",
            "Show what differs between plans, and why their peaks do",
            {{.name = "PLAN",
              .help = "Two or more plans or traces; the first is the baseline",
              .kind = Argument::Kind::Values,
              .required = true},
             jsonFlag()},
            runCompare};
}

} // namespace headroom
