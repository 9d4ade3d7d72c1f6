#include "app/plan_input.h"
#include "app/terminal.h"
#include "core/whatif/advice/advise.h"
#include "core/base/error.h"
#include "core/plan/plan_document.h"
#include "core/prediction/text/prediction_json.h"
#include "core/prediction/text/prediction_text.h"

#include <nlohmann/json.hpp>

namespace headroom {
namespace {

ExitCode runPredict(const Arguments& arguments) {
    const PlanDocument given = givenPlan(arguments);
    try {
        const auto [document, plan, prediction] = advised(given);
        if (arguments.has("--json"))
            printJson(predictionJson(prediction));
        else
            printText(predictionText(plan, prediction));
        return prediction.verdict == Verdict::DoesNotFit ? ExitCode::Negative : ExitCode::Success;
    } catch (const InputError& error) {
        throw error.inFile(given.file().string());
    }
}

} // namespace

Command predictCommand() {
    return {"predict", "Say whether a plan fits, where its peak is and what it is made of",
            withPlanArguments({jsonFlag()}), runPredict};
}

} // namespace headroom
