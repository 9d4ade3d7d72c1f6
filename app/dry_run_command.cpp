#include "app/terminal.h"
#include "app/trace_options.h"
#include "core/base/error.h"
#include "core/base/platform/this_process.h"
#include "core/configs/portable_trace.h"
#include "core/engine/cluster_json.h"
#include "core/evidence/dry_runs/dry_run.h"
#include "core/evidence/dry_runs/limit_search.h"
#include "core/plan/keys/limits.h"
#include "core/prediction/text/prediction_json.h"
#include "core/prediction/text/prediction_text.h"
#include "core/trace/trace_file.h"
#include "core/whatif/advice/advised_answer.h"
#include "ui/exchange/http_get.h"

#include <QCoreApplication>
#include <nlohmann/json.hpp>

#include <cstdio>

namespace headroom {
namespace {

Cluster hardwareToPlay(const Arguments& arguments) {
    if (!arguments.has("--gpus"))
        throw InputError("--gpus", "is needed: name the cards that the command is to find, such as 8xh100-80gb");
    try {
        const Json oneCard{{"gpus", Json::array({{{"memory", "1GiB"}}})}};
        Cluster cluster =
            clusterOf(onGpus({PlanDocument(Json{{"cluster", oneCard}})}, arguments.text("--gpus")).document);
        if (const Json size = arguments.text("--host-memory"); arguments.has("--host-memory"))
            cluster.hostMemory = JsonValue(&size, "--host-memory").size(limits::capacity);
        return cluster;
    } catch (const InputError& error) {
        throw error.key() == "--host-memory" ? error : InputError("--gpus", error.cause());
    }
}

DryRunJob jobOf(const Arguments& arguments, const std::function<bool()>& cancelled) {
    DryRunJob job{.command = arguments.texts("COMMAND"),
                  .hardware = hardwareToPlay(arguments),
                  .python = arguments.text("--python"),
                  .keepsBatches = arguments.has("--keep-batches")};
    job.rank = static_cast<Rank>(arguments.integer("--rank", 0, {0, job.hardware.worldSize() - 1}));
    job.steps = static_cast<int>(arguments.integer("--steps", job.steps, {fewestDryRunSteps, mostDryRunSteps}));
    if (arguments.has("--download"))
        job.hub = ui::hubMirror(cancelled);
    return job;
}

Trace recorded(const Arguments& arguments) {
    const InterruptCatcher interrupt;
    const DryRunListener listener{[](const std::string& line) { std::fprintf(stderr, "%s\n", line.c_str()); },
                                  [](const std::string& text) {
                                      if (standardErrorIsTerminal())
                                          printMessage(text);
                                  },
                                  [&] { return interrupt.flag().load(); }};
    int argc = 0;
    std::optional<QCoreApplication> application;
    if (arguments.has("--download"))
        application.emplace(argc, nullptr);
    const DryRunJob job = jobOf(arguments, listener.cancelled);
    if (!placeholderIn(job.command).empty())
        return dryRunToLimit(
            job, arguments.has("--range") ? PlaceholderRange::parse(arguments.text("--range")) : PlaceholderRange(),
            listener);
    if (arguments.has("--range"))
        throw InputError("--range", "goes with a placeholder in the command, such as --batch {batch}");
    return dryRun(job, listener);
}

ExitCode runDryRun(const Arguments& arguments) {
    if (!arguments.has("COMMAND"))
        throw InputError({}, "give the training command after --, as in `headroom dry-run --gpus a100-80gb -- python "
                             "train.py`");
    checkTraceOutput(arguments);
    const Answer answer = advisedAnswer(runOf(recorded(arguments)));
    if (arguments.has("--json"))
        printJson(predictionJson(answer.prediction));
    else
        printText(predictionText(answer.plan, answer.prediction));
    if (arguments.has("--save-trace"))
        saveTrace(portableTrace(answer), arguments.text("--save-trace"));
    return answer.prediction.verdict == Verdict::DoesNotFit ? ExitCode::Negative : ExitCode::Success;
}

} // namespace

Command dryRunCommand() {
    using Kind = Argument::Kind;
    return {"dry-run",
            "Run your own training command on GPUs that are not there",
            {{.name = "--gpus", .help = "The cards that it is to find, such as 8xh100-80gb", .valueName = "GPUS"},
             {.name = "--host-memory", .help = "Each node's RAM", .valueName = "SIZE"},
             {.name = "--download",
              .help = "Fetch configs, tokenizers, tensor headers and kernels from the Hugging Face hub",
              .kind = Kind::Flag},
             {.name = "--python",
              .help = "An interpreter or environment to use in place of the PATH's",
              .valueName = "PATH"},
             {.name = "--range",
              .help = "The values that a placeholder such as {batch} may take",
              .valueName = "LOW:HIGH[:STEP]"},
             {.name = "--rank", .help = "The rank to play; 0 by default", .valueName = "N"},
             {.name = "--steps", .help = "Optimizer steps; 3 by default", .valueName = "N"},
             {.name = "--keep-batches",
              .help = "Do not lengthen short batches to the configured limit",
              .kind = Kind::Flag},
             saveTraceOption(),
             forceFlag(),
             jsonFlag(),
             {.name = "COMMAND", .help = "As you would type it, such as torchrun --nproc_per_node 8 train.py", .kind = Kind::Rest}},
            runDryRun};
}

} // namespace headroom
