#include "core/base/spelling.h"
#include "core/base/words.h"
#include "core/configs/importing/syntax/parsers.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

namespace headroom {
namespace {

ConfigNode nodeOfToml(const toml::node& from, const LineTable& lines, int depth) {
    const auto offsetOf = [&](const toml::source_position& place) {
        return place ? lines.offsetOf(place.line - 1, place.column - 1) : 0;
    };
    ConfigNode node{.line = std::max(1, static_cast<int>(from.source().begin.line)),
                    .begin = offsetOf(from.source().begin),
                    .end = offsetOf(from.source().end)};
    if (const std::optional<std::string> excess = excessOf(depth, 0))
        failAtLine(node.line, *excess);
    if (const toml::table* table = from.as_table()) {
        node.kind = ConfigNode::Kind::Map;
        node.isBlock = !table->is_inline();
        for (const auto& [key, value] : *table) {
            ConfigNode& child = node.children.emplace_back(nodeOfToml(value, lines, depth + 1));
            child.key = key.str();
            child.keyBegin = offsetOf(key.source().begin);
        }
        std::stable_sort(node.children.begin(), node.children.end(),
                         [](const ConfigNode& a, const ConfigNode& b) { return a.begin < b.begin; });
    } else if (const toml::array* array = from.as_array()) {
        node.kind = ConfigNode::Kind::List;
        for (const toml::node& item : *array)
            node.children.push_back(nodeOfToml(item, lines, depth + 1));
    } else {
        node.isQuoted = !from.is_number() && !from.is_boolean();
        node.text = from.is_boolean()   ? fmt::to_string(from.value_or(false))
                    : from.is_integer() ? fmt::to_string(from.value_or(std::int64_t{0}))
                    : from.is_number()  ? fmt::to_string(from.value_or(0.0))
                                        : from.value_or(std::string());
    }
    return node;
}

/// TOML's truth values are lower case, but people write Python's.
std::string withTomlTruthValues(std::string_view text) {
    std::string mended;
    int number = 0;
    for (const std::string_view line : linesOf(text)) {
        ++number;
        const std::string_view key = line.substr(0, line.find_first_of("=#"));
        if (std::count(line.begin(), line.end(), '.') > 200) // the library recurses once for each part of a dotted key
            failAtLine(number, "it is nested too deeply to be a config");
        const std::string_view rest = line.substr(key.size());
        const std::string value = lowerCase(rest.substr(0, rest.find('#')));
        if (rest.starts_with('=') && isAmong(trimmed(std::string_view(value).substr(1)), "true false"))
            mended.append(key).append(value).append(rest.substr(value.size()));
        else
            mended += line;
        mended += '\n';
    }
    return mended;
}

} // namespace

ConfigNode parseToml(std::string_view text) {
    try {
        return nodeOfToml(toml::parse(withTomlTruthValues(text)), LineTable(text), 0);
    } catch (const toml::parse_error& error) {
        failAtLine(static_cast<int>(error.source().begin.line), fmt::format("not valid TOML: {}", error.description()));
    }
}

} // namespace headroom
