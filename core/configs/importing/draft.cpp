#include "core/configs/importing/draft.h"

#include "core/base/error.h"

#include <fmt/format.h>

#include <algorithm>

namespace headroom {

std::string Origin::text() const {
    return file.empty() ? name : fmt::format("{}, line {}{}{}", file, line, name.empty() ? "" : ": ", name);
}

void Origin::fail(const std::string& cause) const {
    if (file.empty())
        throw InputError(standing == Standing::Option ? name : "",
                         standing == Standing::Option ? cause : fmt::format("{} ({})", cause, name));
    throw InputError({}, fmt::format("line {}: {}{}{}", line, name, name.empty() ? "" : ": ", cause), file);
}

bool isUnderKey(std::string_view key, std::string_view parent) {
    return key.starts_with(parent) && (key.size() == parent.size() || key[parent.size()] == '.');
}

void Draft::offer(std::string_view key, Stated stated) {
    if (const Stated* held = find(key); held == nullptr || held->origin.standing <= stated.origin.standing)
        force(key, std::move(stated));
}

void Draft::force(std::string_view key, Stated stated) {
    const auto found = std::find_if(items_.begin(), items_.end(), [&](const Item& item) { return item.first == key; });
    if (found != items_.end())
        found->second = std::move(stated);
    else
        items_.emplace_back(key, std::move(stated));
}

void Draft::erase(std::string_view key) {
    std::erase_if(items_, [parent = std::string(key)](const Item& item) { return isUnderKey(item.first, parent); });
}

const Stated* Draft::find(std::string_view key) const {
    const auto found = std::find_if(items_.begin(), items_.end(), [&](const Item& item) { return item.first == key; });
    return found != items_.end() ? &found->second : nullptr;
}

Json Draft::valueOf(std::string_view key) const {
    const Stated* stated = find(key);
    return stated != nullptr ? stated->value : Json();
}

std::int64_t Draft::countOf(std::string_view key, std::int64_t fallback) const {
    const Json value = valueOf(key);
    return value.is_number_integer() && value > 0 && value <= INT32_MAX ? value.get<std::int64_t>() : fallback;
}

bool Draft::isOn(std::string_view key) const {
    return std::any_of(items_.begin(), items_.end(), [&](const Item& item) {
        return isUnderKey(item.first, key) && !item.second.value.is_null() && item.second.value != false;
    });
}

} // namespace headroom
