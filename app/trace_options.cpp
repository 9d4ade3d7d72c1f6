#include "app/trace_options.h"

#include "app/plan_input.h"
#include "core/base/error.h"
#include "core/base/platform/text_file.h"
#include "core/configs/portable_trace.h"
#include "core/trace/trace_file.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {

Argument saveTraceOption() {
    return {.name = "--save-trace",
            .help = "Also save the run's trace, which predict, compare, report and the window take",
            .valueName = "FILE"};
}

void checkTraceOutput(const Arguments& arguments) {
    if (!arguments.has("--save-trace")) {
        if (arguments.has("--force"))
            throw InputError("--force", "goes with --save-trace");
        return;
    }
    const std::string file = arguments.text("--save-trace");
    if (file.empty() || file == "-")
        throw InputError("--save-trace", "must name a file");
    checkOutputSparesInputs(arguments, "--save-trace");
    if (!arguments.has("--force") && !looksLikeTrace(file))
        checkFileIsNew(file);
}

GivenRun onGivenHardware(GivenRun run, const Arguments& arguments) {
    if (arguments.has("--host-memory")) {
        if (run.trace->source == TraceSource::Snapshot)
            throw InputError("--host-memory", "cannot apply to a snapshot's trace, which records only GPUs");
        (void)givenHostMemory(arguments);
        run.document = run.document.with(keys::hostMemory, arguments.text("--host-memory"));
    }
    if (!arguments.has("--gpus"))
        return run;
    try {
        return runOf(placedTrace(onGpus(run, arguments.text("--gpus"))), run.traceFile);
    } catch (const InputError& error) {
        throw InputError("--gpus", error.cause());
    }
}

GivenRun givenRun(const Arguments& arguments) {
    const std::vector<std::string> files = arguments.texts("FILE");
    const auto trace = std::find_if(files.begin(), files.end(), looksLikeTrace);
    if (trace == files.end())
        return {givenPlan(arguments)};

    const GivenRun run = openRun(*trace);
    const std::string instead = run.hasPlan() ? "; to change its plan, use `headroom import` with -o PLAN"
                                              : ", and this one has no plan to change";
    if (files.size() > 1)
        throw InputError({}, "is a trace, which is replayed without other files" + instead, *trace);
    for (const char* option : {"--text", "--model", "--set", "--trainer", "--method", "--download"})
        if (arguments.has(option))
            throw InputError(option, "cannot apply to a trace, which takes only --gpus and --host-memory" + instead);
    return onGivenHardware(run, arguments);
}

} // namespace headroom
