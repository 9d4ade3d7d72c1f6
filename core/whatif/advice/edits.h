#pragma once

#include "core/base/finding.h"
#include "core/plan/plan_document.h"

namespace headroom {

/// An edit that sets a key; null removes it.
Fix::Edit setting(std::string key, const Json& value);

PlanDocument applied(PlanDocument document, const std::vector<Fix::Edit>& edits);

/// Several fixes as one, in order.
Fix joined(const std::vector<Fix>& fixes);

} // namespace headroom
