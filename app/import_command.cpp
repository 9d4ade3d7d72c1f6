#include "app/plan_input.h"
#include "app/terminal.h"
#include "core/configs/importing/origins.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace headroom {
namespace {

ExitCode runImport(const Arguments& arguments) {
    const std::string output = arguments.has("--output") ? newOutputFile(arguments) : "";
    PlanDocument document = importedPlan(arguments);
    if (!output.empty())
        document = document.saveAs(output);
    if (arguments.has("--json"))
        printJson(document.json());
    else
        printText(originsText(originsOf(document)) +
                  (output.empty() ? "\nAdd -o PLAN to save this as a plan.\n"
                                  : fmt::format("\nWrote {0}. Next: headroom predict {0}\n", output)));
    return ExitCode::Success;
}

} // namespace

Command importCommand() {
    return {"import", "Build a plan from your own configs, launch line or model",
            withPlanArguments({outputOption("Write the plan here", false), forceFlag(), jsonFlag()}), runImport};
}

} // namespace headroom
