#include "core/plan/input_files.h"

#include "core/base/platform/text_file.h"

#include <nlohmann/json.hpp>

namespace headroom {

std::vector<ImportedFile> importedFilesOf(const PlanDocument& document) {
    std::vector<ImportedFile> files;
    const Json* listed = document.find("imported.files");
    if (listed == nullptr || !listed->is_array())
        return files;
    for (const Json& entry : *listed) {
        if (!entry.is_object() || !entry.value("path", Json()).is_string() || !entry.value("kind", Json()).is_string())
            continue;
        std::filesystem::path path = entry["path"].get<std::string>();
        const std::filesystem::path beside = document.file().parent_path() / path.filename();
        std::error_code ignored;
        if (!document.file().empty() && !std::filesystem::exists(path, ignored) &&
            std::filesystem::is_regular_file(beside, ignored) && !isSameFile(beside, document.file()))
            path = std::filesystem::weakly_canonical(beside, ignored);
        files.push_back({path, entry["kind"].get<std::string>()});
    }
    return files;
}

void checkSparesSourcesOf(const PlanDocument& document, const std::filesystem::path& output) {
    for (const ImportedFile& file : importedFilesOf(document))
        checkSparesInput(file.path, output, "a file that the plan is imported from");
    if (const Json* config = document.find(keys::modelFile); config != nullptr && config->is_string())
        checkSparesInput(document.file().parent_path() / config->get<std::string>(), output,
                         "the config of the plan's model");
}

void checkSparesFilesOf(const PlanDocument& document, const std::filesystem::path& output) {
    checkSparesInput(document.file(), output, "the plan itself");
    checkSparesSourcesOf(document, output);
}

} // namespace headroom
