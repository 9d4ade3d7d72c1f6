#include "core/plan/keys/plan_key.h"

#include <nlohmann/json.hpp>

namespace headroom {

Json jsonOfChoice(std::string_view word) {
    Json literal = Json::parse(word, nullptr, false);
    return literal.is_discarded() ? Json(word) : std::move(literal);
}

Json plainJson(Bytes size) {
    return size.count();
}

Json plainJson(std::optional<DType> type) {
    return type ? Json(nameOf(*type)) : Json();
}

} // namespace headroom
