#pragma once

#include "core/plan/plan_document.h"

#include <vector>

namespace headroom {

struct ImportedFile {
    std::filesystem::path path;
    std::string kind;
};

/// The files that a plan was imported from. One that is gone is looked for beside the plan, as folders get moved.
std::vector<ImportedFile> importedFilesOf(const PlanDocument& document);

/// Throws InputError if writing `output` would replace a file that the plan was imported from, or its model's config.
void checkSparesSourcesOf(const PlanDocument& document, const std::filesystem::path& output);

/// The same for the plan's own file too.
void checkSparesFilesOf(const PlanDocument& document, const std::filesystem::path& output);

} // namespace headroom
