#include "core/base/json_text.h"
#include "core/base/unicode.h"
#include "core/base/words.h"
#include "core/exporting/config_editor.h"
#include "core/exporting/literals.h"
#include "core/exporting/writers.h"
#include "core/importing/import.h"
#include "core/importing/origins.h"
#include "core/platform/text_file.h"

#include <fmt/format.h>

#include <algorithm>

namespace headroom {
namespace {

using Writer = Json (*)(const EffectivePlan&, const OwnFile&);

bool isRecipe(SourceKind kind) {
    return isAmong(nameOf(kind), "axolotl llamafactory trainer torchtune torchtitan");
}

/// Null for a file that holds none of the settings.
Writer writerFor(const Source& source, bool hasRecipe) {
    switch (source.kind) {
    case SourceKind::DeepSpeed:
        return deepSpeedSettings;
    case SourceKind::Accelerate:
        return accelerateSettings;
    case SourceKind::Axolotl:
        return axolotlSettings;
    case SourceKind::LlamaFactory:
        return llamaFactorySettings;
    case SourceKind::Trainer:
        return trainerSettings;
    case SourceKind::Torchtune:
        return torchtuneSettings;
    case SourceKind::Torchtitan:
        return torchtitanSettings;
    case SourceKind::Script:
        if (hasRecipe)
            return nullptr;
        if (source.root.member("seq-length") != nullptr && source.root.member("num-layers") != nullptr)
            return megatronSettings;
        return source.root.member("finetuning_type") != nullptr ? llamaFactorySettings : trainerSettings;
    default:
        return nullptr;
    }
}

struct Reviser {
    const Source& source;
    EditedText text;
    std::vector<std::string> path;

    /// Sets what differs between the file's plan and the user's, both in the tool's own keys.
    void revise(const Json& before, const Json& after, const ConfigNode* written) {
        const bool isSection =
            path.empty() || (after.is_object() &&
                             (before.is_object() || (written != nullptr && written->kind == ConfigNode::Kind::Map)) &&
                             path.back() != "device_map");
        if (!isSection) {
            // DeepSpeed's batch keys may have been recomputed at the import, so there the file itself is the judge.
            const bool isStale = source.kind == SourceKind::DeepSpeed && path.size() == 1 &&
                                 path.front().starts_with("train_") && written != nullptr &&
                                 written->json().is_number();
            if (sameJson(isStale ? written->json() : before, after) ||
                (written != nullptr && sameJson(written->json(), after)))
                return;
            setConfigValue(text, source.syntax, path, after.is_object() ? withoutNulls(after) : after);
            if (source.kind == SourceKind::Axolotl && path.front() == "device_map") // these would overrule the map
                for (const char* limit : {"max_memory", "gpu_memory_limit"})
                    setConfigValue(text, source.syntax, {limit}, nullptr);
            return;
        }
        Json names = before.is_object() ? before : Json::object();
        names.update(after);
        for (const auto& item : names.items()) {
            path.push_back(item.key());
            revise(before.is_object() ? before.value(item.key(), Json()) : Json(), after.value(item.key(), Json()),
                   written != nullptr ? written->member(item.key()) : nullptr);
            path.pop_back();
        }
    }
};

} // namespace

Revision reviseOwnFiles(const PlanDocument& document) {
    const EffectivePlan wanted(document);
    const Origins origins = originsOf(document);
    ImportRequest request{
        .base = PlanDocument(Json{{"model", *document.find("model")}, {"cluster", *document.find("cluster")}},
                             document.file()),
        .keepsModel = true};
    std::vector<Source> sources;
    for (const ImportedFile& file : origins.files) {
        if (file.kind == nameOf(SourceKind::Model))
            continue;
        request.files.push_back(file.path);
        request.contents[file.path] = readBytes(file.path, largestConfigFile);
        sources.push_back(parseSource(request.contents[file.path], file.path));
    }
    if (sources.empty())
        return {};
    const bool hasRecipe =
        std::any_of(sources.begin(), sources.end(), [](const Source& source) { return isRecipe(source.kind); });
    const bool hasTrainer = hasRecipe || std::any_of(sources.begin(), sources.end(), [](const Source& source) {
                                return source.root.member("per_device_train_batch_size") != nullptr;
                            });
    // Files that were written for other GPUs or another model are read as they were at the import.
    request.isLenient = true;
    const EffectivePlan asWritten(importPlan(request));

    Revision revision;
    for (const Source& source : sources) {
        const Writer writer = writerFor(source, hasRecipe);
        if (writer == nullptr)
            continue;
        const OwnFile own{&source.root, hasTrainer};
        Reviser reviser{source, EditedText(source.text)};
        if (source.kind != SourceKind::DeepSpeed || wanted.isKind("deepspeed"))
            reviser.revise(writer(asWritten, own), writer(wanted, own), &source.root);
        std::string& bytes = request.contents[source.path];
        const std::string before = decodeText(bytes);
        bytes = reviser.text.splicedInto(bytes);
        revision.files.push_back({source.path,
                                  std::string(writer == megatronSettings ? "megatron" : nameOf(source.kind)), bytes,
                                  unifiedDiff(before, decodeText(bytes), source.path.filename().string())});
    }
    if (hasTrainer && !wanted.isKind("deepspeed"))
        std::erase_if(request.files, [&](const std::filesystem::path& file) {
            return std::any_of(sources.begin(), sources.end(), [&](const Source& source) {
                return source.path == file && source.kind == SourceKind::DeepSpeed;
            });
        });

    const EffectivePlan got(importPlan(request));
    std::vector<std::string> differing;
    for (const std::string& key : differingKeys(wanted, got)) {
        if (key.starts_with("allocator.") || (!hasTrainer && key.starts_with("training.")))
            revision.limits.leftToScript.push_back(fmt::format("{} = {}", key, quoteJson(wanted[key])));
        else
            differing.push_back(key);
    }
    describeDifferences(wanted, got, differing, revision.limits);
    if (!revision.limits.leftToScript.empty())
        revision.limits.outcome.clear(); // it would be that of a script without them
    if (origins.hasOtherModel)
        revision.limits.differences.emplace_back(
            "The plan's model is no longer the one that it was imported with. Name the new one yourself.");
    return revision;
}

} // namespace headroom
