#pragma once

#include "core/base/finding.h"
#include "core/plan/keys/key_value.h"
#include "core/plan/plan_document.h"

namespace headroom {

using Edits = std::vector<Fix::Edit>;

/// An edit that sets a key, or removes it if the value is null.
Fix::Edit setting(const KeyValue& wanted);

template <class Value, ValueFor<Value> Given>
Fix::Edit setting(const PlanKey<Value>& key, const Given& value) {
    return setting(KeyValue(key, value));
}

/// An edit that leaves a key at its default.
Fix::Edit removal(const KeyPath& key);

PlanDocument applied(PlanDocument document, const std::vector<Fix::Edit>& edits);

/// Several fixes as one, in order.
Fix joined(const std::vector<Fix>& fixes);

} // namespace headroom
