#include "app/plan_input.h"
#include "app/terminal.h"
#include "app/trace_options.h"
#include "core/configs/portable_trace.h"
#include "core/plan/input_files.h"
#include "core/prediction/text/prediction_json.h"
#include "core/prediction/text/prediction_text.h"
#include "core/trace/trace_file.h"
#include "core/whatif/advice/advised_answer.h"

#include <nlohmann/json.hpp>

namespace headroom {
namespace {

ExitCode runPredict(const Arguments& arguments) {
    checkTraceOutput(arguments);
    const Answer answer = advisedAnswer(givenRun(arguments));
    if (const std::string output = arguments.text("--save-trace"); !output.empty()) {
        checkSparesSourcesOf(answer.document, output); // files that the import found by itself
        saveTrace(portableTrace(answer), output);
    }
    if (arguments.has("--json"))
        printJson(predictionJson(answer.prediction));
    else
        printText(predictionText(answer.plan, answer.prediction));
    return answer.prediction.verdict == Verdict::DoesNotFit ? ExitCode::Negative : ExitCode::Success;
}

} // namespace

Command predictCommand() {
    return {"predict", "Say whether a plan or a trace fits, where its peak is and what it is made of",
            withPlanArguments({saveTraceOption(), forceFlag(), jsonFlag()}), runPredict};
}

} // namespace headroom
