#include "ui/files/file_intake.h"

#include "core/configs/importing/import.h"
#include "core/configs/importing/source.h"
#include "core/engine/cluster_json.h"
#include "core/trace/trace_file.h"

#include <nlohmann/json.hpp>

namespace headroom::ui {

Intake takeIn(const std::vector<std::filesystem::path>& files, const PlanDocument& open) {
    if (files.size() == 1 && looksLikeTrace(files.front()))
        return {openRun(files.front())};
    ImportRequest request;
    std::optional<PlanDocument> plan;
    for (const std::filesystem::path& given : files) {
        const std::filesystem::path file = std::filesystem::is_directory(given) ? configInFolder(given) : given;
        const Source source = readSource(file);
        if (source.kind != SourceKind::Plan)
            request.files.push_back(file);
        else if (plan)
            throw InputError({}, "this is a second plan; open one at a time", file.string());
        else // A report's plan gets no file, so that Save cannot write over the report.
            plan = source.isReport ? PlanDocument::parse(source.text) : PlanDocument::open(file);
    }
    if (plan && request.files.empty())
        return {{*plan}};
    request.base = plan ? *plan : hardwareOf(open);
    return {{importPlan(request)}, true};
}

std::vector<std::filesystem::path> reportsAndTracesIn(const std::vector<std::filesystem::path>& files) {
    std::vector<std::filesystem::path> found;
    for (const std::filesystem::path& file : files) {
        try {
            if (readSource(file).isReport)
                found.push_back(file);
        } catch (const InputError&) { // a model's folder or its name on the hub
            continue;
        }
    }
    return found;
}

PlanDocument hardwareOf(const PlanDocument& document) {
    try {
        (void)clusterOf(document);
        return PlanDocument(Json{{"cluster", document.json().at("cluster")}});
    } catch (const InputError&) {
        return PlanDocument(Json::object());
    }
}

PlanDocument withModelFrom(const std::filesystem::path& file, const PlanDocument& document) {
    if (readSource(file).kind != SourceKind::Model)
        throw InputError({}, "is not a model's config.json; to import it, use File > Import", file.string());
    // An import needs some GPU. Which one does not affect the model that is read.
    return document.with("model", *importPlan({.files = {file}, .gpus = "80GiB"}).find("model"));
}

} // namespace headroom::ui
