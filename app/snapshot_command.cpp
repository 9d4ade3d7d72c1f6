#include "app/command.h"
#include "app/terminal.h"
#include "core/base/error.h"
#include "core/evidence/snapshots/snapshot_report.h"
#include "core/plan/plan_document.h"
#include "core/base/platform/this_process.h"
#include "core/engine/predict.h"

#include <nlohmann/json.hpp>

#include <cstdio>
#include <utility>

namespace headroom {
namespace {

/// Counts up on a terminal, where Ctrl+C cancels, and wipes its line when it goes.
class ReadingProgress {
public:
    ReadingProgress() = default;
    ReadingProgress(const ReadingProgress&) = delete;
    ReadingProgress& operator=(const ReadingProgress&) = delete;
    ~ReadingProgress() {
        if (shown_ >= 0)
            std::fputs("\r\x1b[K", stderr);
    }

    bool show(double share) {
        const auto percent = static_cast<int>(100 * share);
        if (onTerminal_ && std::exchange(shown_, percent) != percent)
            std::fprintf(stderr, "\rReading the snapshot: %d%%", percent);
        return true;
    }

private:
    bool onTerminal_ = standardErrorIsTerminal();
    int shown_ = -1;
};

own_run::Snapshot openWithProgress(const std::string& file) {
    ReadingProgress progress;
    return own_run::openSnapshot(file, [&](double share) { return progress.show(share); });
}

std::optional<Prediction> predictionToCompare(const Arguments& arguments) {
    if (!arguments.has("--plan"))
        return {};
    try {
        return predict(PlanDocument::open(arguments.text("--plan")).resolve());
    } catch (const InputError& error) {
        throw error.inFile(arguments.text("--plan"));
    }
}

ExitCode runSnapshot(const Arguments& arguments) {
    const std::optional<Prediction> prediction = predictionToCompare(arguments);
    const own_run::Snapshot snapshot = openWithProgress(arguments.text("FILE"));
    const Prediction* beside = prediction ? &*prediction : nullptr;
    if (arguments.has("--json"))
        printJson(own_run::snapshotJson(snapshot, beside));
    else
        printText(own_run::snapshotText(snapshot, beside));
    return ExitCode::Success;
}

} // namespace

Command snapshotCommand() {
    return {
        "snapshot",
        "Read a PyTorch memory snapshot, and set it beside a plan",
        {{.name = "FILE", .help = "The pickle from torch.cuda.memory._dump_snapshot, up to 2 GiB", .required = true},
         {.name = "--plan", .help = "Line this plan's prediction up with it", .valueName = "PLAN"},
         jsonFlag()},
        runSnapshot};
}

} // namespace headroom
