#include "core/configs/importing/syntax/config_node.h"

#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/size_text.h"
#include "core/base/spelling.h"
#include "core/base/words.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>

namespace headroom {

std::optional<std::string> excessOf(int depth, std::size_t values) {
    if (depth > deepestConfigNesting)
        return fmt::format("it is nested too deeply to be a config: the limit is {} levels", deepestConfigNesting);
    if (values > mostConfigValues)
        return fmt::format("it holds too many values to be a config: the limit is {} values, with aliases expanded",
                           fmt::group_digits(mostConfigValues));
    return std::nullopt;
}

std::string plainKey(std::string_view key) {
    std::string plain = lowerCase(trimmed(key));
    std::replace(plain.begin(), plain.end(), '-', '_');
    return plain;
}

Json typedScalar(std::string_view text) {
    const std::string word = lowerCase(trimmed(text));
    if (word == "true" || word == "false")
        return word == "true";
    if (word.empty() || word.find_first_not_of("0123456789_.e+-") != std::string::npos || word.front() == '_')
        return text;
    const std::string digits = replacedAll(word.substr(word.front() == '+' ? 1 : 0), "_", "");
    std::int64_t whole = 0;
    const auto exact = std::from_chars(digits.data(), digits.data() + digits.size(), whole);
    if (exact.ec == std::errc() && exact.ptr == digits.data() + digits.size())
        return whole;
    const auto number = parseNumber(digits);
    if (!number)
        return text;
    return *number == std::floor(*number) && std::abs(*number) < 0x1p62 ? Json(static_cast<std::int64_t>(*number))
                                                                        : Json(*number);
}

const ConfigNode* ConfigNode::member(std::string_view name) const {
    const std::string wanted = plainKey(name);
    const ConfigNode* found = nullptr;
    for (const ConfigNode& child : children)
        if (kind == Kind::Map && child.key.size() >= wanted.size() && plainKey(child.key) == wanted &&
            (found == nullptr || child.key == name))
            found = &child;
    return found;
}

void ConfigNode::overrideAt(const std::vector<std::string>& path, ConfigNode value) {
    if (path.empty() || path.size() > deepestConfigNesting)
        return;
    ConfigNode* node = this;
    for (const std::string& name : path) {
        if (node->kind != Kind::Map) {
            node->kind = Kind::Map;
            node->children.clear();
        }
        const ConfigNode* found = node->member(name);
        node = found != nullptr
                   ? &node->children[found - node->children.data()]
                   : &node->children.emplace_back(ConfigNode{.key = name, .file = value.file, .line = value.line});
    }
    value.key = node->key;
    *node = std::move(value);
}

void ConfigNode::setFile(const std::string& name) {
    file = name;
    for (ConfigNode& child : children)
        child.setFile(name);
}

bool ConfigNode::isNull() const {
    return kind == Kind::Scalar && !isQuoted &&
           (text.empty() || text == "~" || text == "None" || lowerCase(text) == "null");
}

Json ConfigNode::json() const {
    if (kind == Kind::List) {
        Json items = Json::array();
        for (const ConfigNode& child : children)
            items.push_back(child.json());
        return items;
    }
    if (kind != Kind::Map)
        return isNull() ? Json() : typedScalar(text);
    Json::object_t members;
    members.reserve(children.size());
    for (const ConfigNode& child : children)
        members.emplace_back(child.key, child.json());
    return members;
}

void refuseRepeatedKeys(ConfigNode& map) {
    std::unordered_map<std::string, std::size_t> seen;
    std::vector<ConfigNode> kept;
    for (ConfigNode& child : map.children) {
        const auto [entry, isNew] = seen.emplace(child.key, kept.size());
        if (isNew) {
            kept.push_back(std::move(child));
            continue;
        }
        ConfigNode& first = kept[entry->second];
        if (!first.isNull() && first.json() != child.json())
            failAtLine(child.line, fmt::format("{} is also set on line {}, to another value; remove one",
                                               quoteJson(child.key), first.line));
        first = std::move(child); // the tools read the last, so that is the one to edit
    }
    map.children = std::move(kept);
}

void failAtLine(int line, const std::string& cause) {
    throw InputError({}, fmt::format("line {}: {}", line, cause));
}

LineTable::LineTable(std::string_view text) : lines_{0} {
    for (std::size_t offset = 0; offset < text.size(); ++offset) {
        if ((static_cast<unsigned char>(text[offset]) & 0xC0U) != 0x80U)
            characters_.push_back(offset);
        if (text[offset] == '\n')
            lines_.push_back(characters_.size());
    }
    characters_.push_back(text.size());
}

std::size_t LineTable::offsetOf(std::size_t line, std::size_t column) const {
    return line < lines_.size() ? characters_[std::min(lines_[line] + column, characters_.size() - 1)]
                                : characters_.back();
}

int LineTable::lineAt(std::size_t offset) const {
    const auto after = std::partition_point(lines_.begin(), lines_.end(),
                                            [&](std::size_t first) { return characters_[first] <= offset; });
    return std::max(1, static_cast<int>(after - lines_.begin()));
}

} // namespace headroom
