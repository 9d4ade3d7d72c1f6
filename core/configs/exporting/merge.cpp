#include "core/configs/exporting/merge.h"

#include "core/base/json_text.h"
#include "core/base/words.h"
#include "core/configs/importing/baseline.h"
#include "core/plan/strategy/device_map_options.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace headroom {
namespace {

// Here, null stands for a setting that is not written.

bool isUnrecorded(const Json& value) {
    return value.is_string() && value.get_ref<const std::string&>() == notRecorded;
}

Json memberOrNull(const Json& section, const std::string& name) {
    return section.is_object() ? section.value(name, Json()) : isUnrecorded(section) ? section : Json();
}

/// An object with `valueOf(name)` for each name that any of the sections has.
template <class Function>
Json sectionOver(std::initializer_list<const Json*> sections, Function valueOf) {
    Json names = Json::object();
    for (const Json* section : sections)
        if (section->is_object())
            names.update(*section);
    Json result = Json::object();
    for (const auto& item : names.items())
        if (Json value = valueOf(item.key()); !value.is_null())
            result[item.key()] = std::move(value);
    return result;
}

/// A device map is one setting, and the options of two different strategies do not mix.
bool mergesByMember(const std::string& key, const Json& plan, const Json& files) {
    return plan.is_object() && files.is_object() &&
           !isOneOf(key, {keys::device_map::map, keys::device_map::maxMemory}) &&
           (key != "strategy" || memberOrNull(plan, "kind") == memberOrNull(files, "kind"));
}

std::string conflictOver(const std::string& key, const Json& baseline, const Json& plan, const Json& files) {
    const auto shown = [](const Json& value) { return value.is_null() ? "unset" : quoteJson(value); };
    const std::string now = fmt::format("{} in the plan and {} in the files", shown(plan), shown(files));
    return mentions(compactJson(baseline), notRecorded)
               ? fmt::format("{} is {}, and the plan is too old to tell which of them was changed", key, now)
               : fmt::format("{} was changed on both sides, from {} to {}", key, shown(baseline), now);
}

Json mergedAt(const std::string& key, const Json& baseline, const Json& plan, const Json& files,
              std::vector<std::string>& conflicts) {
    if (sameJson(plan, files) || sameJson(baseline, files))
        return plan;
    if (sameJson(baseline, plan))
        return files;
    if (mergesByMember(key, plan, files))
        return sectionOver({&plan, &files}, [&](const std::string& name) {
            return mergedAt(key.empty() ? name : fmt::format("{}.{}", key, name), memberOrNull(baseline, name),
                            memberOrNull(plan, name), memberOrNull(files, name), conflicts);
        });
    conflicts.push_back(conflictOver(key, baseline, plan, files));
    return plan;
}

} // namespace

Json mergedSettings(const Json& baseline, const Json& plan, const Json& files, std::vector<std::string>& conflicts) {
    return mergedAt({}, baseline, plan, files, conflicts);
}

Json advancedBaseline(const Json& baseline, const Json& plan, const Json& before, const Json& after) {
    if (sameJson(plan, after))
        return after;
    if (sameJson(baseline, plan))
        return baseline;
    if (!plan.is_object() || !after.is_object() || memberOrNull(plan, "kind") != memberOrNull(after, "kind"))
        return sameJson(before, after) ? baseline : after;
    return sectionOver({&baseline, &plan, &after}, [&](const std::string& name) {
        return advancedBaseline(memberOrNull(baseline, name), memberOrNull(plan, name), memberOrNull(before, name),
                                memberOrNull(after, name));
    });
}

} // namespace headroom
