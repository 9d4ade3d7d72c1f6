#pragma once

#include "core/engine/answer.h"

#include <filesystem>
#include <vector>

namespace headroom::ui {

/// The new document that some opened or dropped files make.
struct Intake {
    GivenRun run;
    bool isImport = false; ///< made from configs, so no file holds it yet
};

/// A plan, a trace or a report opens as it is. Other files are imported: onto the plan among them if there is one, and
/// otherwise onto the hardware of `open`.
/// Throws MissingInput if the files leave the model or the GPUs unknown, and InputError if one cannot be used.
Intake takeIn(const std::vector<std::filesystem::path>& files, const PlanDocument& open);

/// The reports and traces among the files. A plan may be read from one, but is never saved to it.
std::vector<std::filesystem::path> reportsAndTracesIn(const std::vector<std::filesystem::path>& files);

/// All that a new import keeps of the open plan: its GPUs, nodes and host. Empty if those are not valid.
PlanDocument hardwareOf(const PlanDocument& document);

/// Changes the model and nothing else, so the rest of the plan may be invalid.
/// Throws InputError unless the file is a model's config.
PlanDocument withModelFrom(const std::filesystem::path& file, const PlanDocument& document);

} // namespace headroom::ui
