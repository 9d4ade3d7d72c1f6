#include "core/whatif/advice/edits.h"

#include "core/base/json_text.h"
#include "core/base/spelling.h"
#include "core/plan/settings.h"

#include <nlohmann/json.hpp>

namespace headroom {

Fix::Edit setting(const KeyValue& wanted) {
    return {wanted.key.text(), wanted.value.is_null() ? std::string() : compactJson(wanted.value)};
}

Fix::Edit removal(const KeyPath& key) {
    return {key.text(), {}};
}

PlanDocument applied(PlanDocument document, const std::vector<Fix::Edit>& edits) {
    for (const Fix::Edit& edit : edits) {
        document = withCurrentKeys(document, edit.key);
        document = edit.json.empty() ? document.without(edit.key) : document.with(edit.key, parseJson(edit.json));
    }
    return document;
}

Fix joined(const std::vector<Fix>& fixes) {
    Fix all;
    for (const Fix& fix : fixes) {
        all.action +=
            all.action.empty() ? fix.action : "; " + lowerCase(fix.action.substr(0, 1)) + fix.action.substr(1);
        if (all.cost.find(fix.cost) == std::string::npos)
            all.cost += (all.cost.empty() ? "" : " ") + fix.cost;
        all.edits.insert(all.edits.end(), fix.edits.begin(), fix.edits.end());
        all.altersMathematics = all.altersMathematics || fix.altersMathematics;
    }
    return all;
}

} // namespace headroom
