#include "core/configs/exporting/literals.h"

#include "core/base/json_text.h"
#include "core/base/spelling.h"
#include "core/base/unicode.h"
#include "core/base/words.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {
namespace {

bool isPlainWord(const std::string& text) {
    return !text.empty() && std::all_of(text.begin(), text.end(),
                                        [](char c) { return isNameCharacter(c) || c == '.' || c == '/' || c == '-'; });
}

} // namespace

std::string jsonLiteral(const Json& value) {
    std::string text = printable(compactJson(value));
    for (const auto& [character, escape] : {std::pair("\u2028", "\\u2028"),
                                            {"\u2029", "\\u2029"},
                                            {"\uFFFE", "\\ufffe"},
                                            {"\uFFFF", "\\uffff"},
                                            {"\u00a0", "\\u00a0"}})
        text = replacedAll(text, character, escape);
    return text;
}

std::string yamlLiteral(const Json& value) {
    if (value.is_structured()) {
        std::vector<std::string> parts;
        for (const auto& item : value.items())
            parts.push_back((value.is_object() ? yamlLiteral(item.key()) + ": " : "") + yamlLiteral(item.value()));
        return (value.is_object() ? '{' : '[') + joinedWith(parts, ", ") + (value.is_object() ? '}' : ']');
    }
    std::string json = jsonLiteral(value);
    if (value.is_number_float() && !mentions(json, "."))
        return replacedAll(json, "e", ".0e"); // PyYAML reads 1e-08 as text
    if (!value.is_string())
        return json;
    const auto& text = value.get_ref<const std::string&>();
    const bool isSafe = isPlainWord(text) && !isDecimalDigit(text.front()) && text.front() != '-' &&
                        text.front() != '.' && !isAmong(lowerCase(text), "true false yes no on off null y n") &&
                        text != "None";
    return isSafe ? text : json;
}

std::string yamlBlock(const Json& map, std::size_t indent) {
    std::string text;
    for (const auto& item : map.items()) {
        text += std::string(indent, ' ') + yamlLiteral(item.key()) + ':';
        text += item.value().is_object() && !item.value().empty() ? '\n' + yamlBlock(item.value(), indent + 2)
                                                                  : ' ' + yamlLiteral(item.value()) + '\n';
    }
    return text;
}

std::string pythonLiteral(const Json& value, std::size_t indent) {
    if (value.is_boolean() || value.is_null())
        return value.is_null() ? "None" : value == true ? "True" : "False";
    if (!value.is_object())
        return jsonLiteral(value);
    std::string text = "{\n";
    for (const auto& item : value.items()) {
        const bool isNumber = !item.key().empty() && std::all_of(item.key().begin(), item.key().end(), isDecimalDigit);
        text.append(indent + 4, ' ')
            .append(isNumber ? item.key() : jsonLiteral(item.key()))
            .append(": ")
            .append(pythonLiteral(item.value(), indent + 4))
            .append(",\n");
    }
    return text.append(indent, ' ') + '}';
}

std::string shellLiteral(const Json& value) {
    const std::string text = value.is_string()    ? printable(value.get<std::string>())
                             : value.is_boolean() ? pythonLiteral(value)
                                                  : jsonLiteral(value);
    return isPlainWord(text) ? text : '\'' + replacedAll(text, "'", "'\\''") + '\'';
}

Json withoutNulls(const Json& map) {
    Json kept = Json::object();
    for (const auto& item : map.items())
        if (!item.value().is_null())
            kept[item.key()] = item.value().is_object() ? withoutNulls(item.value()) : item.value();
    return kept;
}

} // namespace headroom
