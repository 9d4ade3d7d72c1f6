#include "core/plan/schema.h"

#include "core/base/json_text.h"
#include "core/base/spelling.h"
#include "core/plan/keys/plan_keys.h"
#include "core/plan/strategy/pytorch_options.h"
#include "core/plan/strategy/strategy_kinds.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

/// JSON Schema's patterns have no flag for letter case.
std::string anyCasePattern(const std::vector<std::string>& words) {
    std::string pattern;
    for (const std::string& word : words) {
        pattern += pattern.empty() ? "^(" : "|";
        for (const char letter : lowerCase(word)) {
            if (letter >= 'a' && letter <= 'z')
                pattern += {'[', letter, static_cast<char>(letter - 'a' + 'A'), ']'};
            else
                pattern += letter == '.' ? std::string("\\.") : std::string(1, letter);
        }
    }
    return pattern + ")$";
}

/// The list is for editors to complete from, and the pattern lets any letter case through.
Json choiceForms(const KeyRecord& record) {
    Json listed = Json::array();
    std::vector<std::string> words;
    for (const SettingChoice& choice : record.setting.choices)
        listed.push_back(parseJson(choice.json));
    for (const std::string& text : record.acceptedJson) {
        const Json value = parseJson(text);
        if (value.is_string())
            words.push_back(value.get<std::string>());
        else if (std::find(listed.begin(), listed.end(), value) == listed.end())
            listed.push_back(value);
    }
    Json forms = Json::array({{{"enum", listed}}});
    if (!words.empty())
        forms.push_back({{"type", "string"}, {"pattern", anyCasePattern(words)}});
    return forms;
}

Json typeSchema(const KeyRecord& record, std::vector<const char*> types) {
    if (record.nullable)
        types.push_back("null");
    Json schema{{"type", types.size() == 1 ? Json(types[0]) : Json(types)}};
    const auto addBound = [&](const char* name, std::optional<double> bound) {
        if (bound && std::abs(*bound) < 0x1p62)
            schema[name] = *bound == std::floor(*bound) ? Json(static_cast<std::int64_t>(*bound)) : Json(*bound);
    };
    addBound("minimum", record.setting.minimum);
    addBound("maximum", record.setting.maximum);
    return schema;
}

Json closedObject(Json schema) {
    schema["additionalProperties"] = false;
    return schema;
}

Json valueSchema(const KeyRecord& record) {
    switch (record.setting.type) {
    case SettingType::Boolean:
        return record.isSection ? closedObject(typeSchema(record, {"boolean", "object"}))
                                : typeSchema(record, {"boolean"});
    case SettingType::Integer:
        return typeSchema(record, {"integer"});
    case SettingType::Number:
        return typeSchema(record, {"number"});
    case SettingType::Size: {
        Json schema = typeSchema(record, {"integer", "string"});
        schema["pattern"] = R"(^\s*([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*(([kKmMgGtTpP][iI]?)?[bB])?\s*$)";
        return schema;
    }
    case SettingType::Choice:
        return {{"anyOf", choiceForms(record)}};
    case SettingType::Text:
        return typeSchema(record, {"string"});
    case SettingType::TextList:
        return {{"type", "array"}, {"items", {{"type", "string"}}}};
    case SettingType::Object:
        break;
    }
    if (record.isList)
        return {{"type", "array"}, {"minItems", 1}, {"items", closedObject({{"type", "object"}})}};
    return record.isSection ? closedObject(typeSchema(record, {"object"})) : typeSchema(record, {"object"});
}

/// Defaults are left out: many depend on the rest of the plan.
Json keySchema(const KeyRecord& record) {
    Json schema = Json::object();
    if (!record.setting.help.empty())
        schema["description"] = record.setting.help;
    if (record.alsoAccepts.empty())
        schema.update(valueSchema(record));
    else
        schema["anyOf"] = Json::array({valueSchema(record), parseJson(record.alsoAccepts)});
    return schema;
}

/// The schema of a whole plan with this strategy. A framework's own config is left open.
Json schemaWithStrategy(std::string_view kind) {
    KeyLog log{.wantsListItems = true};
    readPlan({{"strategy", {{"kind", kind}}}}, {}, &log);
    Json root = closedObject({{"type", "object"}, {"required", Json::array({"model", "cluster"})}});
    for (const KeyRecord& record : log.records) {
        if (record.foreign)
            continue;
        Json* node = &root;
        std::string path = record.setting.key;
        std::replace(path.begin(), path.end(), '.', ' ');
        for (const std::string_view part : splitWords(path))
            node = part == "*" ? &(*node)["items"] : &(*node)["properties"][std::string(part)];
        *node = keySchema(record);
    }
    return root;
}

Json eachRequired(const std::vector<const char*>& names) {
    Json alternatives = Json::array();
    for (const char* name : names)
        alternatives.push_back({{"required", Json::array({name})}});
    return alternatives;
}

/// `kind` picks which options are allowed. Without it, they are DDP's.
Json strategySchema(const Json& common) {
    Json schema{{"description", common["description"]},
                {"type", common["type"]},
                {"properties", {{"kind", common["properties"]["kind"]}}}};
    for (const StrategyKind& kind : strategyKinds()) {
        Json properties = schemaWithStrategy(kind.name)["properties"]["strategy"]["properties"];
        properties["kind"] = true;
        Json condition{{"properties", {{"kind", {{"pattern", anyCasePattern({std::string(kind.name)})}}}}}};
        if (kind.name != DdpOptions::name)
            condition["required"] = Json::array({"kind"});
        schema["allOf"].push_back({{"if", condition}, {"then", closedObject({{"properties", properties}})}});
    }
    return schema;
}

} // namespace

Json planSchema() {
    Json schema{{"$schema", "https://json-schema.org/draft/2020-12/schema"}, {"title", "Headroom plan"}};
    schema.update(schemaWithStrategy(SingleOptions::name));
    Json& keys = schema["properties"];
    keys["model"]["type"] = keys["cluster"]["type"] = "object";
    keys["model"]["oneOf"] = eachRequired({"preset", "config", "config_file"});
    keys["cluster"]["required"] = Json::array({"gpus"});
    keys["cluster"]["properties"]["gpus"]["items"]["anyOf"] = eachRequired({"preset", "memory"});
    keys["strategy"] = strategySchema(keys["strategy"]);
    return schema;
}

} // namespace headroom
