#include "app/command.h"
#include "app/terminal.h"
#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/engine/answer.h"
#include "core/prediction/text/headline.h"
#include "core/prediction/text/prediction_json.h"
#include "core/prediction/text/prediction_text.h"
#include "core/whatif/advice/balance.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace headroom {
namespace {

ExitCode runBalance(const Arguments& arguments) {
    const PlanDocument document = openPlan(arguments.text("PLAN"));
    const Trial before = Trial::of(document);
    (void)document.with("strategy", {{"kind", "device_map"}}).resolve(); // says why, if a map cannot run this plan
    const std::optional<Balance> even = balance(document);
    if (!even)
        throw InputError("strategy", "this model cannot be balanced under a device map", arguments.text("PLAN"));

    const Prediction& after = even->trial.prediction;
    if (arguments.has("--output"))
        (void)even->trial.document.saveAs(newOutputFile(arguments));
    if (arguments.has("--json"))
        printJson({{"max_memory", even->maxMemory()},
                   {"device_map", even->explicitMap()},
                   {"plan", even->trial.document.json()},
                   {"prediction", predictionJson(after)}});
    else
        printText(fmt::format("{}\nBefore: {}\nAfter:  {}\n\n{}\nWith device_map=\"sequential\", max_memory is\n  "
                              "{}\nOr give the map itself:\n  {}\n",
                              even->fix().action, headline(before.prediction), headline(after), overviewTable(after),
                              compactJson(even->maxMemory()), compactJson(even->explicitMap())));
    return after.verdict == Verdict::DoesNotFit ? ExitCode::Negative : ExitCode::Success;
}

} // namespace

Command balanceCommand() {
    return {"balance",
            "Find the device map and max_memory that even out the training peaks",
            {{.name = "PLAN", .help = "A plan, or a trace that has one", .required = true},
             outputOption("Write the balanced plan here", false),
             forceFlag(),
             jsonFlag()},
            runBalance};
}

} // namespace headroom
