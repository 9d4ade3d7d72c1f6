#include "core/whatif/explore/setting_differences.h"

#include "core/base/format.h"
#include "core/base/json_text.h"
#include "core/base/size_text.h"
#include "core/plan/catalog/catalog.h"
#include "core/plan/settings.h"
#include "core/plan/strategy/deepspeed_options.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {
namespace {

struct HeldSetting {
    std::string key;
    std::string label;
    Json value;
    std::string shown;
};

std::string plainText(const Json& value) {
    if (value.is_null())
        return "not set";
    if (value.is_boolean())
        return value.get<bool>() ? "On" : "Off";
    return value.is_string() ? value.get<std::string>() : compactJson(value);
}

HeldSetting heldIn(const PlanDocument& document, const Setting& setting) {
    const Json fallback = parseJson(setting.defaultJson);
    const Json* written = document.find(setting.key);
    Json value = written == nullptr || *written == "auto" ? fallback : *written;
    if (setting.type == SettingType::Boolean && (value.is_object() || value.is_null()))
        value = value.is_object() || fallback == true;
    for (const SettingChoice& choice : setting.choices)
        if (choice.json == (setting.chosen ? setting.chosen->json : compactJson(value)))
            return {setting.key, setting.label, parseJson(choice.json), choice.label};
    if (setting.type == SettingType::Size && !value.is_null())
        if (const auto size = parseSize(plainText(value)))
            return {setting.key, setting.label, size->count(), formatBytes(*size)};
    if (setting.type == SettingType::Integer && value.is_number() && value.get<double>() < 1e18) {
        const auto whole = value.get<std::int64_t>();
        return {setting.key, setting.label, whole, formatExact(whole)};
    }
    return {setting.key, setting.label, value, plainText(value)};
}

void addModel(std::vector<HeldSetting>& held, const PlanDocument& document, const Plan& plan, bool withConfig) {
    const ModelPreset* preset = document.find(keys::modelPreset) != nullptr ? findModelPreset(plan.modelName) : nullptr;
    held.push_back({keys::model.text(), "Model", plan.modelName, preset != nullptr ? preset->label : plan.modelName});
    const Json config = withConfig ? document.modelConfig() : Json::object();
    for (const auto& entry : config.items())
        held.push_back({keys::modelConfig / entry.key(), entry.key(), entry.value(), plainText(entry.value())});
}

std::vector<HeldSetting> heldSettings(const PlanDocument& document, bool withConfig) {
    const Plan plan = document.resolve();
    std::vector<HeldSetting> held;
    addModel(held, document, plan, withConfig);
    held.push_back({keys::gpus.text(), "GPUs in a node", cardsText(plan.cluster), cardsText(plan.cluster)});
    for (const Setting& setting : applicableSettings(document)) {
        // A framework's config has a row for each of its keys that bears on memory.
        if (setting.key != keys::deepspeed::config && setting.key != "name" && setting.key != "notes")
            held.push_back(heldIn(document, setting));
    }
    return held;
}

} // namespace

std::string cardsText(const Cluster& cluster) {
    std::string text;
    for (auto first = cluster.gpus.begin(); first != cluster.gpus.end();) {
        const auto end = std::find_if(first, cluster.gpus.end(), [&](const Gpu& gpu) { return gpu != *first; });
        const Gpu* preset = findGpuPreset(first->preset);
        text += fmt::format("{}{} × {}", text.empty() ? "" : " + ", end - first, first->name);
        if (preset == nullptr || preset->capacity != first->capacity)
            text += " (" + formatBytes(first->capacity) + ")";
        first = end;
    }
    return text;
}

std::vector<SettingDifference> settingDifferences(const std::vector<PlanDocument>& documents) {
    const bool withConfig = std::none_of(documents.begin(), documents.end(), [](const PlanDocument& document) {
        return document.find(keys::modelPreset) != nullptr;
    });
    std::vector<SettingDifference> rows;
    for (std::size_t index = 0; index < documents.size(); ++index) {
        std::size_t place = 0; // a key that the earlier plans lack goes after the one that it follows here
        for (HeldSetting& held : heldSettings(documents[index], withConfig)) {
            auto row = std::find_if(rows.begin(), rows.end(), [&](const auto& each) { return each.key == held.key; });
            if (row == rows.end())
                row = rows.insert(rows.begin() + static_cast<std::ptrdiff_t>(place),
                                  {held.key, held.label, std::vector<Json>(documents.size()),
                                   std::vector<std::string>(documents.size())});
            row->values[index] = std::move(held.value);
            row->shown[index] = std::move(held.shown);
            place = row - rows.begin() + 1;
        }
    }
    // An option that only some plans have is of interest only if one of them sets it.
    std::erase_if(rows, [&](const SettingDifference& row) {
        const Json* first = nullptr;
        bool isWritten = false;
        bool isMissing = false;
        for (std::size_t index = 0; index < documents.size(); ++index) {
            if (row.shown[index].empty()) {
                isMissing = true;
                continue;
            }
            first = first != nullptr ? first : &row.values[index];
            isWritten = isWritten || documents[index].find(row.key) != nullptr;
            if (!sameJson(*first, row.values[index]))
                return false;
        }
        return !(isMissing && isWritten);
    });
    return rows;
}

} // namespace headroom
