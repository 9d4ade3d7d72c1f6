#pragma once

#include "core/plan/keys/plan_key.h"

#include <nlohmann/json.hpp>

namespace headroom {

/// A key with a value of its type. Null stands for the key's default.
struct KeyValue {
    template <class Value, ValueFor<Value> Given>
    KeyValue(const PlanKey<Value>& planKey, const Given& given) : key(planKey), value(jsonOf(planKey, given)) {}

    /// The same key, left at its default unless `isSet`.
    [[nodiscard]] KeyValue onlyIf(bool isSet) const;

    KeyPath key;
    Json value;
};

/// The object that a plan has at `section` when these keys inside it are set. Those at their default are left out.
Json sectionWith(KeyPath section, const std::vector<KeyValue>& values);

/// A plan's whole `strategy`.
Json strategySection(std::string_view kind, std::vector<KeyValue> options = {});

} // namespace headroom
