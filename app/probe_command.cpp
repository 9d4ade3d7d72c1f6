#include "app/command.h"
#include "app/terminal.h"
#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/platform/text_file.h"
#include "core/base/platform/this_process.h"
#include "core/engine/answer.h"
#include "core/evidence/probes/comparison.h"
#include "core/evidence/probes/shrink.h"
#include "core/probe/progress_line.h"
#include "core/trace/trace_file.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace headroom {
namespace {

ProbeResult probeHere(const Arguments& arguments, const PlanDocument& document) {
    const ProbeRequest request{
        arguments.text("--device", "auto"),
        static_cast<int>(arguments.integer("--steps", ProbeRequest().steps, {1, mostProbeSteps})),
        static_cast<std::uint64_t>(arguments.integer("--seed", 0, {0, INT64_MAX})), !arguments.has("--no-shrink")};
    const LocalMachine machine = detectMachine();
    const ProbeJob job = prepareProbe(document, request, machine);
    if (standardErrorIsTerminal() && request.device == "auto" && job.backend == "cpu")
        printMessage("there is no GPU to use: " + machine.whyNoGpus);
    if (standardErrorIsTerminal())
        printMessage(fmt::format("probing on the {}{}{}", job.backend == "cpu" ? "CPU" : "GPU",
                                 job.plan.changes.empty() ? "" : ", with ", fmt::join(job.plan.changes, "; ")));
    const InterruptCatcher interrupt;
    ProgressLine line(job.steps);
    return runLocalProbe(
        job, {[&](const Progress& progress) { line.show(progress); }, [&] { return interrupt.flag().load(); }});
}

ExitCode runProbe(const Arguments& arguments) {
    const std::string file = arguments.text("PLAN");
    checkOutputSparesInputs(arguments);
    if (arguments.has("--output") && !arguments.has("--force"))
        checkResultMayGoTo(arguments.text("--output"));
    const bool isResult = !looksLikeTrace(file) && isProbeResult(readJsonFile(file));
    const ProbeComparison comparison =
        compareProbe(isResult ? openProbeResult(file) : probeHere(arguments, openPlan(file)));
    arguments.has("--json") ? printJson(probeJson(comparison)) : printText(probeText(comparison));
    if (arguments.has("--output"))
        writeFileAtomically(arguments.text("--output"), formatJson(probeJson(comparison)));
    return comparison.result.outOfMemory ? ExitCode::Negative : ExitCode::Success;
}

} // namespace

Command probeCommand() {
    return {
        "probe",
        "Train the plan for a few steps, and compare its memory with the prediction",
        {{.name = "PLAN", .help = "A plan file, or a result from headroom-probe to compare", .required = true},
         {.name = "--device", .help = "The default takes GPUs if there are any", .choices = {"auto", "cuda", "cpu"}},
         {.name = "--steps", .help = "Optimizer steps; 5 by default", .valueName = "N"},
         {.name = "--seed", .help = "For the weights and the tokens", .valueName = "N"},
         {.name = "--no-shrink",
          .help = "Run the plan at its full size, however long it takes",
          .kind = Argument::Kind::Flag},
         {.name = "--output",
          .help = "Also write a result file, which the window opens",
          .valueName = "FILE",
          .shortName = "-o"},
         forceFlag(),
         jsonFlag()},
        runProbe};
}

} // namespace headroom
