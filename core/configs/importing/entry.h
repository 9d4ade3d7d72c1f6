#pragma once

#include "core/configs/importing/draft.h"
#include "core/configs/importing/syntax/config_node.h"

#include <initializer_list>

namespace headroom {

/// A key of a user's file, which may be absent. Getters throw InputError naming the file, the line and the key.
/// Looking a key up marks it as read.
class Entry {
public:
    /// `tool` is whose defaults hold for absent keys. `prefix` starts each key's name, as "--" does for flags.
    Entry(const ConfigNode& root, std::string_view tool, std::string prefix = {});

    [[nodiscard]] Entry operator[](std::string_view name) const;
    /// The first of several spellings that is written, or else the first.
    [[nodiscard]] Entry any(std::initializer_list<std::string_view> names) const;
    [[nodiscard]] std::vector<Entry> members() const;

    /// Written, and as neither null nor something that only running a script would tell.
    explicit operator bool() const;
    /// Written, and as none of false, no, none, 0 and empty.
    [[nodiscard]] bool isOn() const;
    [[nodiscard]] const ConfigNode* node() const { return node_; }
    [[nodiscard]] const std::string& path() const { return path_; }

    [[nodiscard]] bool flag(bool fallback = false) const;
    [[nodiscard]] std::int64_t integer(std::int64_t fallback, std::int64_t lowest = 1) const;
    [[nodiscard]] double number(double fallback) const;
    /// As written, even where part of it is unknown.
    [[nodiscard]] std::string text() const;
    /// In lower case.
    [[nodiscard]] std::string word(std::string_view fallback = {}) const;
    /// The same, which must be one of the words in `choices`.
    [[nodiscard]] std::string choice(std::string_view choices, std::string_view fallback) const;
    /// A list, or text with commas or spaces between.
    [[nodiscard]] std::vector<std::string> words() const;
    /// "fp32", "bf16" or "fp16", from any of their spellings.
    [[nodiscard]] std::string floatType(std::string_view fallback) const;

    /// A value that follows from this key, or from the tool's default if it is absent.
    template <class Value = Json>
    [[nodiscard]] auto says(Value value) const {
        return statedAs(std::move(value), origin());
    }
    [[nodiscard]] StatedAs<std::int64_t> count(std::int64_t fallback) const { return says(integer(fallback)); }
    [[nodiscard]] StatedAs<bool> toggle(bool fallback) const { return says(flag(fallback)); }
    [[nodiscard]] Origin origin() const;

    [[noreturn]] void fail(const std::string& cause) const;
    /// For a method or number format that would make the figures meaningless.
    [[noreturn]] void refuse(const std::string& what) const;
    /// The same for the first of these members that is on. Each comes with the name of what it turns on.
    void refuseAny(std::initializer_list<std::pair<const char*, const char*>> members) const;

private:
    [[nodiscard]] Entry child(const ConfigNode* node, std::string_view name) const;
    [[noreturn]] void expected(const std::string& what) const;

    const ConfigNode* node_;
    std::string_view tool_;
    std::string path_;
    bool isRoot_ = true;
};

} // namespace headroom
