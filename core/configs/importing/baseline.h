#pragma once

#include "core/configs/importing/import.h"
#include "core/configs/importing/source.h"

#include <deque>

namespace headroom {

// A plan's baseline is what its files said when they were imported, in the plan's own keys. With it, an export can
// tell a change that was made in the plan from one that was made in the files.

/// The sections of a plan that a config can set.
inline constexpr const char* baselineSections[] = {"cluster", "training", "strategy", "allocator", "versions"};

/// Stands in a baseline where the plan does not tell what the files said. Release 0.1.0 recorded no whole sections.
inline constexpr std::string_view notRecorded = "(not recorded)";

/// Those sections of a plan, as an object.
Json settingsOf(const PlanDocument& document);

Json baselineOf(const PlanDocument& document);

/// The import that tells what the plan's files say now, with nothing added but its model and the baseline's GPUs.
ImportRequest requestForOwnFiles(const PlanDocument& document);

/// The plan with the baseline of the files that it has just been imported from.
PlanDocument withBaseline(const PlanDocument& document, const std::deque<Source>& sources,
                          const ImportRequest& request);

/// If the plan's DeepSpeed config came from a recipe or script that now names another, the plan with that one listed.
PlanDocument withFilesNamedNow(const PlanDocument& document);

/// Whether a DeepSpeed config's batch sizes are still those that it had at the import.
bool hasBatchAsImported(const Source& source, const PlanDocument& document);

} // namespace headroom
