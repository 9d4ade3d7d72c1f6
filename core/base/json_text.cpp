#include "core/base/json_text.h"

#include "core/base/error.h"
#include "core/base/platform/text_file.h"
#include "core/base/secrets.h"
#include "core/base/unicode.h"
#include "core/base/words.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <unordered_set>

namespace headroom {
namespace {

/// The library's words for what is wrong, less its own identifiers, position and echo of the input.
std::string syntaxCause(std::string_view message) {
    const std::size_t dash = message.find(" - ");
    message.remove_prefix(dash != std::string_view::npos ? dash + 3 : message.find("] ") + 2);
    return shortened(message.substr(0, message.find("; last read")), 120);
}

/// What people add to JSON by hand, if the text stops being JSON there. The library calls most of it an invalid
/// literal.
std::optional<std::string> commonSlip(std::string_view before, std::string_view rest) {
    if (rest.starts_with('#') || rest.starts_with("//") || rest.starts_with("/*"))
        return "it cannot hold a comment";
    if (rest.starts_with("```"))
        return "remove the code block's ``` lines";
    if ((rest.starts_with('}') || rest.starts_with(']')) && trimmed(before).ends_with(','))
        return "remove the comma before this bracket";
    if (rest.starts_with("NaN") || rest.starts_with("Infinity"))
        return "NaN and Infinity are no JSON numbers";
    return {};
}

/// The library's own builder keeps the last of two equal keys, and searches an ordered object at every insertion.
class JsonBuilder {
public:
    JsonBuilder(std::string_view text, Json& root) : text_(text), root_(root) {}

    bool null() { return add(nullptr); }
    bool boolean(bool value) { return add(value); }
    bool number_integer(std::int64_t value) { return add(value); }
    bool number_unsigned(std::uint64_t value) { return add(value); }
    bool number_float(double value, const std::string&) { return add(value); }
    bool string(std::string& value) { return add(std::move(value)); }
    static bool binary(Json::binary_t&) { return false; }
    bool start_object(std::size_t) { return enter(true); }
    bool start_array(std::size_t) { return enter(false); }
    bool end_object() { return leave(); }
    bool end_array() { return leave(); }

    bool key(std::string& name) {
        Level& level = levels_.back();
        level.names.push_back(name);
        if (!level.seen.insert(name).second)
            throw InputError(path(), "is written twice");
        return true;
    }

    [[noreturn]] bool parse_error(std::size_t position, const std::string&, const Json::exception& error) const {
        const std::string_view before = text_.substr(0, position == 0 ? 0 : position - 1);
        const auto line = std::count(before.begin(), before.end(), '\n') + 1;
        const std::size_t column = characterCount(before.substr(before.rfind('\n') + 1)) + 1;
        throw InputError(
            {}, fmt::format("not valid JSON at line {}, column {}: {}{}", line, column,
                            commonSlip(before, text_.substr(before.size())).value_or(syntaxCause(error.what())),
                            levels_.empty() ? "" : nearKey()));
    }

private:
    struct Level {
        bool isObject = false;
        std::vector<std::string> names;
        std::unordered_set<std::string> seen;
        Json::array_t values;
    };

    [[nodiscard]] std::string path() const {
        std::string dotted;
        for (const Level& level : levels_) {
            if (level.isObject && level.names.empty())
                break;
            dotted += dotted.empty() ? "" : ".";
            dotted += level.isObject ? shortened(level.names.back(), 60) : std::to_string(level.values.size());
        }
        return dotted;
    }

    [[nodiscard]] std::string nearKey() const { return path().empty() ? "" : " (near " + path() + ")"; }

    bool add(Json value) {
        if (levels_.empty())
            root_ = std::move(value);
        else
            levels_.back().values.push_back(std::move(value));
        return true;
    }

    bool enter(bool isObject) {
        if (levels_.size() >= deepestJsonNesting)
            throw InputError({}, fmt::format("is nested more than {} levels deep", deepestJsonNesting));
        levels_.push_back({isObject});
        return true;
    }

    bool leave() {
        Level level = std::move(levels_.back());
        levels_.pop_back();
        if (!level.isObject)
            return add(std::move(level.values));
        Json::object_t members;
        members.reserve(level.names.size());
        for (std::size_t index = 0; index < level.names.size(); ++index)
            members.emplace_back(std::move(level.names[index]), std::move(level.values[index]));
        return add(std::move(members));
    }

    std::string_view text_;
    Json& root_;
    std::vector<Level> levels_;
};

} // namespace

Json parseJson(std::string_view text) {
    if (text.find_first_not_of(" \t\r\n") == std::string_view::npos)
        throw InputError({}, "is empty, where JSON was expected");
    Json root;
    JsonBuilder builder(text, root);
    Json::sax_parse(text, &builder);
    return root;
}

Json readJsonFile(const std::filesystem::path& file) {
    try {
        return parseJson(readTextFile(file));
    } catch (const InputError& error) {
        throw error.inFile(file.string());
    }
}

std::string formatJson(const Json& json) {
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string compactJson(const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string quoteJson(const Json& json) {
    return shortened(compactJson(jsonWithSecretsHidden(json)), 80);
}

bool sameJson(const Json& a, const Json& b) {
    if (!a.is_structured() || a.type() != b.type() || a.size() != b.size())
        return a == b;
    if (a.is_array())
        return std::equal(a.begin(), a.end(), b.begin(), sameJson);
    const auto& members = a.get_ref<const Json::object_t&>();
    return std::all_of(members.begin(), members.end(), [&](const auto& member) {
        const auto other = b.find(member.first);
        return other != b.end() && sameJson(member.second, *other);
    });
}

std::string checksumOf(const Json& value) {
    std::uint32_t hash = 2166136261U; // FNV-1a
    for (const char c : compactJson(value))
        hash = (hash ^ static_cast<unsigned char>(c)) * 16777619U;
    return fmt::format("{:08x}", hash);
}

Json bytesOrNull(const std::optional<Bytes>& bytes) {
    return bytes ? Json(bytes->count()) : Json();
}

} // namespace headroom
