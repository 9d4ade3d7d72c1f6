#include "core/configs/importing/origins.h"

#include "core/base/json_text.h"
#include "core/base/secrets.h"
#include "core/base/unicode.h"
#include "core/prediction/text/text_table.h"

#include <algorithm>
#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <utility>

namespace headroom {
namespace {

std::string memberText(const Json& object, const char* name) {
    return object.is_object() && object.contains(name) && object[name].is_string() ? object[name].get<std::string>()
                                                                                   : "";
}

const Json& recordedList(const PlanDocument& document, std::string_view name) {
    static const Json none = Json::array();
    const Json* list = document.find("imported." + std::string(name));
    return list != nullptr && list->is_array() ? *list : none;
}

bool hasChanged(const Json& entry, const PlanDocument& document) {
    const Json* now = document.find(memberText(entry, "key"));
    return entry.contains("key") && (now == nullptr || (entry.contains("value") && !sameJson(*now, entry["value"])));
}

/// "8 × a100-80gb" for cards, and a list without its brackets.
std::string briefly(const Json& value) {
    if (value.is_string())
        return value.get<std::string>();
    if (value.is_array()) {
        std::string text;
        for (const Json& item : value)
            text += (text.empty() ? "" : ", ") + briefly(item);
        return text;
    }
    if (value.is_null())
        return "none";
    const std::string name = memberText(value, "preset") + memberText(value, "memory");
    if (!name.empty())
        return value.contains("count") ? fmt::format("{} × {}", compactJson(value["count"]), name) : name;
    if (value.contains("config"))
        return memberText(value["config"], "model_type") + " config";
    if (value.contains("zero_optimization") && value["zero_optimization"].contains("stage"))
        return "ZeRO stage " + compactJson(value["zero_optimization"]["stage"]) + ", …";
    return compactJson(value);
}

} // namespace

Origins originsOf(const PlanDocument& document) {
    Origins origins;
    if (const Json* record = document.find("imported"); record != nullptr && document.find(keys::model) != nullptr) {
        origins.hasOtherModel = memberText(*record, "model_checksum") != checksumOf(*document.find(keys::model));
        origins.modelName = origins.hasOtherModel ? "" : memberText(*record, "model_name");
    }
    origins.files = importedFilesOf(document);
    for (const Json& entry : recordedList(document, "values")) {
        const std::string key = memberText(entry, "key");
        if (const Json* now = key.empty() ? nullptr : document.find(key))
            origins.values.push_back(
                {key, shortened(briefly(jsonWithSecretsHidden(*now)), 36),
                 hasChanged(entry, document) ? "changed since the import" : memberText(entry, "from")});
    }
    const auto section = [](const ValueOrigin& value) { return std::string_view("mctsa").find(value.key.front()); };
    std::stable_sort(origins.values.begin(), origins.values.end(),
                     [&](const ValueOrigin& a, const ValueOrigin& b) { return section(a) < section(b); });
    for (const auto& [list, kind] : {std::pair("unmodelled", "Not modelled"),
                                     {"adjustments", "Adjusted"},
                                     {"assumptions", "Assumed"},
                                     {"omitted", "Left out"}})
        for (const Json& remark : recordedList(document, list))
            if (!hasChanged(remark, document))
                origins.remarks.push_back(
                    {kind, withSecretsHidden(memberText(remark, "message")), memberText(remark, "from")});
    return origins;
}

std::string originsText(const Origins& origins) {
    TextTable table({"Setting", "Value", "From"}, 3);
    for (const ValueOrigin& value : origins.values)
        table.add({value.key, value.value, value.from});
    std::string text = origins.values.empty() ? "" : table.text();
    std::string kind;
    for (const ImportRemark& remark : origins.remarks) {
        if (std::exchange(kind, remark.kind) != remark.kind)
            text += '\n' + kind + '\n';
        text += wrapText(remark.from.empty() ? remark.message : fmt::format("{} ({})", remark.message, remark.from), 4)
                    .replace(2, 1, "-");
    }
    return text;
}

} // namespace headroom
