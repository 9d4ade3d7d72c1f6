#include "core/configs/importing/entry.h"

#include "core/base/json_text.h"
#include "core/base/spelling.h"
#include "core/base/unicode.h"
#include "core/base/words.h"

#include <fmt/format.h>

namespace headroom {

Entry::Entry(const ConfigNode& root, std::string_view tool, std::string prefix)
    : node_(&root), tool_(tool), path_(std::move(prefix)) {}

Entry Entry::child(const ConfigNode* node, std::string_view name) const {
    Entry entry = *this;
    entry.node_ = node;
    entry.path_.append(isRoot_ ? "" : ".").append(shortened(name, 80));
    entry.isRoot_ = false;
    return entry;
}

Entry Entry::operator[](std::string_view name) const {
    if (isOn() && node_->kind != ConfigNode::Kind::Map)
        expected("a map of keys to values");
    const ConfigNode* found = node_ != nullptr ? node_->member(name) : nullptr;
    if (node_ != nullptr)
        node_->wasEntered = true;
    if (found != nullptr)
        found->wasRead = true;
    return child(found, found != nullptr ? std::string_view(found->key) : name);
}

Entry Entry::any(std::initializer_list<std::string_view> names) const {
    Entry chosen = (*this)[*names.begin()];
    for (const std::string_view name : names)
        if (const Entry other = (*this)[name]; !chosen && other.node_ != nullptr)
            chosen = other;
    return chosen;
}

std::vector<Entry> Entry::members() const {
    std::vector<Entry> entries;
    if (node_ != nullptr && node_->kind == ConfigNode::Kind::Map)
        for (const ConfigNode& member : node_->children)
            entries.push_back(child(&member, member.key));
    return entries;
}

Entry::operator bool() const {
    return node_ != nullptr && !node_->isNull() && node_->kind != ConfigNode::Kind::Unknown &&
           (node_->kind != ConfigNode::Kind::Scalar || !trimmed(node_->text).empty());
}

bool Entry::isOn() const {
    if (!*this)
        return false;
    return node_->kind == ConfigNode::Kind::Scalar ? !isAmong(word(), "false no off none") && node_->json() != 0
                                                   : !node_->children.empty();
}

bool Entry::flag(bool fallback) const {
    if (!*this)
        return fallback;
    if (node_->kind != ConfigNode::Kind::Scalar || !isAmong(word(), "true yes on y t 1 false no off n f 0"))
        expected("true or false");
    return isAmong(word(), "true yes on y t 1");
}

std::int64_t Entry::integer(std::int64_t fallback, std::int64_t lowest) const {
    if (!*this)
        return fallback;
    const Json value = node_->json();
    if (!value.is_number_integer() || value < lowest || value > INT32_MAX)
        expected(fmt::format("a whole number from {} to {}", lowest, INT32_MAX));
    return value.get<std::int64_t>();
}

double Entry::number(double fallback) const {
    if (!*this)
        return fallback;
    if (!node_->json().is_number())
        expected("a number");
    return node_->json().get<double>();
}

std::string Entry::text() const {
    if (node_ == nullptr || node_->isNull())
        return {};
    if (node_->kind == ConfigNode::Kind::Map || node_->kind == ConfigNode::Kind::List)
        expected("a single value");
    return std::string(trimmed(node_->text));
}

std::string Entry::word(std::string_view fallback) const {
    return *this ? lowerCase(text()) : std::string(fallback);
}

std::string Entry::choice(std::string_view choices, std::string_view fallback) const {
    if (*this && !isAmong(word(), choices))
        expected(listAlternatives(splitAt(choices, " ")));
    return word(fallback);
}

std::vector<std::string> Entry::words() const {
    if (!*this)
        return {};
    if (node_->kind != ConfigNode::Kind::List)
        return splitAt(word(), ", []'\"");
    std::vector<std::string> all;
    for (const ConfigNode& item : node_->children)
        for (std::string& each : splitAt(lowerCase(item.text), ", "))
            all.push_back(std::move(each));
    return all;
}

std::string Entry::floatType(std::string_view fallback) const {
    const std::string name = replacedAll(word(fallback), "torch.", "");
    if (isAmong(name, "bf16 bfloat16"))
        return "bf16";
    if (isAmong(name, "fp16 float16 half"))
        return "fp16";
    if (isAmong(name, "*fp8* *float8* *fp4*"))
        refuse(name);
    if (!isAmong(name, "fp32 float32 float"))
        expected("bf16, fp16 or fp32");
    return "fp32";
}

Origin Entry::origin() const {
    if (*this)
        return {Standing::Written, isRoot_ ? "" : path_, node_->file, node_->line};
    return {Standing::ToolDefault, fmt::format("{}'s default for {}", tool_, path_)};
}

void Entry::fail(const std::string& cause) const {
    (node_ != nullptr ? Origin{Standing::Written, isRoot_ ? "" : path_, node_->file, node_->line} : origin())
        .fail(cause);
}

void Entry::refuse(const std::string& what) const {
    fail(fmt::format("Headroom does not model {}, so it cannot tell whether this run fits", shortened(what, 80)));
}

void Entry::expected(const std::string& what) const {
    fail(fmt::format("must be {}, not {}", what,
                     node_->kind == ConfigNode::Kind::Map ? "a map" : quoteJson(node_->json())));
}

void Entry::refuseAny(std::initializer_list<std::pair<const char*, const char*>> members) const {
    for (const auto& [name, what] : members)
        if (const Entry member = (*this)[name]; member.isOn())
            member.refuse(what);
}

} // namespace headroom
