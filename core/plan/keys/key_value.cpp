#include "core/plan/keys/key_value.h"

#include "core/plan/plan_document.h"

namespace headroom {

KeyValue KeyValue::onlyIf(bool isSet) const {
    KeyValue result = *this;
    if (!isSet)
        result.value = nullptr;
    return result;
}

Json sectionWith(KeyPath section, const std::vector<KeyValue>& values) {
    PlanDocument document = PlanDocument(Json::object()).with(section.path, Json::object());
    for (const KeyValue& each : values)
        if (!each.value.is_null())
            document = document.with(each.key.path, each.value);
    return *document.find(section);
}

Json strategySection(std::string_view kind, std::vector<KeyValue> options) {
    options.insert(options.begin(), {keys::strategyKind, kind});
    return sectionWith(keys::strategy, options);
}

} // namespace headroom
