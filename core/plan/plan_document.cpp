#include "core/plan/plan_document.h"

#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/platform/text_file.h"
#include "core/base/unicode.h"
#include "core/plan/input_files.h"
#include "core/plan/keys/plan_keys.h"
#include "core/plan/sharing.h"

#include <nlohmann/json.hpp>

#include <charconv>

namespace headroom {
namespace {

std::string_view takeKeyPart(std::string_view& key) {
    const std::string_view part = key.substr(0, key.find('.'));
    key.remove_prefix(std::min(key.size(), part.size() + 1));
    return part;
}

std::optional<std::size_t> itemNumber(std::string_view part) {
    std::size_t number = 0;
    const auto result = std::from_chars(part.data(), part.data() + part.size(), number);
    return result.ec == std::errc() && result.ptr == part.data() + part.size() ? std::optional(number) : std::nullopt;
}

/// For a Json or a const Json.
template <class Node>
Node* findNode(Node* node, std::string_view key) {
    while (node != nullptr && !key.empty()) {
        const std::string_view part = takeKeyPart(key);
        if (node->is_array()) {
            const auto number = itemNumber(part);
            node = number && *number < node->size() ? &(*node)[*number] : nullptr;
        } else {
            const auto found = node->find(std::string(part));
            node = found != node->end() ? &*found : nullptr;
        }
    }
    return node;
}

/// Makes the objects on the way, in place of whatever else is there. A list may grow by one item.
Json& makeNode(Json& root, std::string_view wholeKey) {
    Json* node = &root;
    for (std::string_view key = wholeKey; !key.empty();) {
        const bool isCardList = wholeKey.substr(0, wholeKey.size() - key.size()) == keys::gpus / "";
        const std::string_view part = takeKeyPart(key);
        if (isCardList && !node->is_array())
            *node = Json::array();
        if (const auto number = itemNumber(part); node->is_array() && (number || isCardList)) {
            if (!number || *number > node->size())
                throw InputError(std::string(wholeKey), "the list has no item " + quoteJson(part));
            node = &(*node)[*number];
        } else {
            if (!node->is_object())
                *node = Json::object();
            node = &(*node)[std::string(part)];
        }
    }
    return *node;
}

/// With links resolved, since ".." starts from where a folder really is.
std::filesystem::path realFolderOf(const std::filesystem::path& file) {
    std::error_code error;
    const std::filesystem::path folder =
        std::filesystem::absolute(file.has_parent_path() ? file.parent_path() : ".", error);
    const std::filesystem::path real = std::filesystem::weakly_canonical(folder, error);
    return error ? folder : real;
}

template <class Function>
auto namingFile(const std::filesystem::path& file, Function function) {
    try {
        return function();
    } catch (const InputError& error) {
        throw error.inFile(file.string());
    }
}

} // namespace

PlanDocument::PlanDocument(Json json, std::filesystem::path file)
    : json_(std::make_shared<const Json>(std::move(json))), file_(std::move(file)) {}

PlanDocument PlanDocument::open(const std::filesystem::path& file) {
    return parse(readBytes(file, largestTextFile), file);
}

PlanDocument PlanDocument::parse(std::string_view text, std::filesystem::path file) {
    Json json = namingFile(file, [&] { return parseJson(decodeText(text)); });
    namingFile(file, [&] { checkPlanFormat(json); });
    return PlanDocument(std::move(json), std::move(file));
}

PlanDocument PlanDocument::saveAs(const std::filesystem::path& file) const {
    checkSparesSourcesOf(*this, file);
    Json json = isSameFile(file_, file) ? *json_ : withoutCredentials(*this).json();
    if (Json* written = findNode(&json, keys::modelFile); written != nullptr && written->is_string()) {
        const std::filesystem::path config = written->get<std::string>();
        const std::filesystem::path from = realFolderOf(file_);
        const std::filesystem::path to = realFolderOf(file);
        if (config.is_relative() && config.has_relative_path() && from != to)
            *written = (realFolderOf(from / config) / config.filename()).lexically_proximate(to).string();
    }
    writeFileAtomically(file, formatJson(json));
    return PlanDocument(std::move(json), file);
}

const Json* PlanDocument::find(std::string_view key) const {
    return findNode(json_.get(), key);
}

PlanDocument PlanDocument::with(std::string_view key, const Json& value) const {
    Json json = *json_;
    makeNode(json, key) = value;
    return PlanDocument(std::move(json), file_);
}

PlanDocument PlanDocument::without(std::string_view key) const {
    if (key.empty() || find(key) == nullptr)
        return *this;
    Json json = *json_;
    const std::size_t dot = key.rfind('.');
    Json& parent = *findNode(&json, dot == std::string_view::npos ? "" : key.substr(0, dot));
    const std::string_view last = key.substr(dot + 1);
    if (parent.is_array())
        parent.erase(itemNumber(last).value_or(0));
    else
        parent.erase(std::string(last));
    return PlanDocument(std::move(json), file_);
}

Plan PlanDocument::resolve() const {
    return namingFile(file_, [this] { return readPlan(*json_, file_.parent_path(), nullptr); });
}

Json PlanDocument::modelConfig() const {
    return namingFile(file_, [this] {
        Form model(JsonValue(json_.get(), {})["model"], SettingGroup::Model, nullptr);
        return readModelConfig(model, file_.parent_path());
    });
}

/// The order of keys is not content.
bool operator==(const PlanDocument& a, const PlanDocument& b) {
    return a.json_ == b.json_ || sameJson(*a.json_, *b.json_);
}

} // namespace headroom
