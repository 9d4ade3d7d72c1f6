#include "core/configs/exporting/effective.h"

#include "core/base/json_text.h"
#include "core/base/spelling.h"
#include "core/base/words.h"
#include "core/configs/importing/origins.h"
#include "core/plan/keys/plan_keys.h"
#include "core/plan/strategy/device_map_options.h"
#include "core/engine/predict.h"
#include "core/prediction/text/headline.h"
#include "core/prediction/text/text_table.h"

#include <fmt/format.h>

#include <algorithm>

namespace headroom {
namespace {

Json effectiveValue(const PlanDocument& document, const KeyRecord& record) {
    const Setting& setting = record.setting;
    if (setting.chosen)
        return parseJson(setting.chosen->json);
    const Json* written = document.find(setting.key);
    const bool isDefault = written == nullptr || (written->is_null() && (setting.choices.empty() || record.foreign)) ||
                           (record.foreign && written->is_string() && lowerCase(written->get<std::string>()) == "auto");
    Json value = isDefault ? parseJson(setting.defaultJson) : *written;
    if (record.isSection)
        return value.is_object() || value == true;
    if (setting.type == SettingType::TextList)
        return value.is_string() ? Json::array({value}) : value;
    if (value.is_number() || (value.is_string() && record.foreign))
        value = typedScalar(value.is_string() ? value.get<std::string>() : value.dump());
    return value;
}

bool bearsOnMemory(const KeyRecord& record) {
    const std::string& key = record.setting.key;
    if (!record.applies || (record.setting.type == SettingType::Object && key != "strategy.device_map") ||
        !isAmong(key, "training.* strategy.* allocator.*"))
        return false;
    return !record.setting.label.empty() || isAmong(key, "strategy.enable_* strategy.max_norm");
}

void addPlacement(const Architecture& model, const Placement& placement, ModuleId module, Json& map) {
    if (model.parametersUnder(module).empty())
        return;
    const std::optional<MapDevice> device = placed(model, placement, module);
    const std::vector<ModuleId>& children = model[module].children;
    Json parts = Json::object();
    for (const ModuleId child : children)
        addPlacement(model, placement, child, parts);
    const Json own = !device ? Json() : isGpu(*device) ? Json(indexOf(*device)) : Json(nameOf(*device));
    const Json first = parts.empty() ? own : parts.front();
    const bool isWhole = std::all_of(parts.begin(), parts.end(), [&](const Json& each) { return each == first; }) &&
                         (model[module].parameters.empty() || own == first);
    if (isWhole || (!model[module].parameters.empty() && device))
        map[model.pathOf(module)] = isWhole ? first : own;
    if (!isWhole)
        map.update(parts);
}

} // namespace

EffectivePlan::EffectivePlan(PlanDocument from) : document(std::move(from)), plan(document.resolve()) {
    KeyLog log;
    readPlan(document.json(), document.file().parent_path(), &log);
    for (const KeyRecord& record : log.records)
        if (bearsOnMemory(record))
            settings.force(record.setting.key, {effectiveValue(document, record)});
    settings.force("strategy.kind", {plan.strategy->kind()});
    constexpr const char* saves[] = {"none", "sharded", "full"};
    settings.force("training.save", {saves[static_cast<int>(plan.training.save)]});
    if (plan.training.quantization)
        settings.force("training.quantization.upcast",
                       {plan.training.quantization->upcasts.value_or(!plan.strategy->shardsWeights())});
    if (isKind("megatron"))
        settings.erase("training.optimizer_impl"); // it has one Adam of its own
    if (isKind("megatron") && plan.training.save == SaveKind::Full)
        settings.force("training.save", {"sharded"}); // it saves in one way
    if (isKind("device_map"))
        settings.force("strategy.device_map", {explicitDeviceMap(plan)});
    settings.force("cluster.nodes", {plan.cluster.nodes});
    settings.force("cluster.gpus", {plan.cluster.gpusPerNode()});
}

bool EffectivePlan::isKind(std::string_view kinds) const {
    return isAmong(plan.strategy->kind(), kinds);
}

std::string EffectivePlan::modelName() const {
    const std::string imported = originsOf(document).modelName;
    return !imported.empty() ? imported : document.find("model.preset") != nullptr ? plan.modelName : "path/to/model";
}

Json explicitDeviceMap(const Plan& plan) {
    Json map = Json::object();
    addPlacement(*plan.model, plan.strategy->as<DeviceMapOptions>()->placement, ModuleId::Root, map);
    return map;
}

std::vector<std::string> differingKeys(const EffectivePlan& wanted, const EffectivePlan& got) {
    std::vector<std::string> keys;
    for (const auto& [key, setting] : wanted.settings.items())
        if (got.settings.find(key) != nullptr && !sameJson(setting.value, got[key]))
            keys.push_back(key);
    return keys;
}

void describeDifferences(const EffectivePlan& wanted, const EffectivePlan& got, const std::vector<std::string>& keys,
                         ExportLimits& limits) {
    for (const std::string& key : keys)
        limits.differences.push_back(
            fmt::format("{} is {} in the plan, but will be {}.", key, quoteJson(wanted[key]), quoteJson(got[key])));
    // Another strategy has none of this one's options.
    if (wanted["strategy.kind"] != got["strategy.kind"])
        for (const auto& [key, setting] : wanted.settings.items())
            if (key.starts_with("strategy.") && got.settings.find(key) == nullptr &&
                wanted.document.find(key) != nullptr)
                limits.differences.push_back(fmt::format("{} is {} in the plan, and has no counterpart.", key,
                                                         quoteJson(*wanted.document.find(key))));
    if (!keys.empty())
        limits.outcome = headline(predict(got.plan));
}

std::string ExportLimits::text() const {
    std::string all;
    const auto addList = [&](const char* heading, const std::vector<std::string>& items) {
        all += items.empty() ? "" : fmt::format("{}{}\n", all.empty() ? "" : "\n", heading);
        for (const std::string& item : items)
            all += wrapText(item, 4).replace(2, 1, "-");
    };
    addList("The target cannot express these as planned:", differences);
    addList("These were edited in your files after the import, and stay as they are there:", laterEdits);
    if (!outcome.empty())
        all += wrapText("As exported: " + outcome + ".", 2);
    addList("The file cannot say these, so set them in your training script or its environment:", leftToScript);
    addList("The file does not have these:", omitted);
    return all;
}

} // namespace headroom
