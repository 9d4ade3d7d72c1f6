#pragma once

#include "core/base/json.h"

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// Which of two values for one setting wins: the later in this list, and of equals the one read last.
enum class Standing : std::uint8_t {
    Guess,     ///< nothing says, and no tool has a default
    Inherited, ///< from the open plan, or from the note that an export left
    ToolDefault,
    Written,
    Option, ///< --model or --gpus
};

struct Origin {
    Standing standing = Standing::Guess;
    std::string name; ///< the key as written; for the other standings, the reason in words
    std::string file;
    int line = 0;

    /// "ds.json, line 4: bf16.enabled", or the reason.
    [[nodiscard]] std::string text() const;
    /// Throws InputError naming the file, the line and the key.
    [[noreturn]] void fail(const std::string& cause) const;
};

struct Stated {
    Json value;
    Origin origin;

    /// Another value that follows from this one.
    [[nodiscard]] Stated implies(Json other) const { return {std::move(other), origin}; }
    [[nodiscard]] bool isWritten() const { return origin.standing >= Standing::Written; }
};

/// `reason` is a sentence for the user, which becomes a finding.
Stated guessed(Json value, std::string reason);
Stated byDefault(Json value, std::string reason);

/// Values by dotted key, each the best-founded of those offered.
class Draft {
public:
    using Item = std::pair<std::string, Stated>;

    void offer(std::string_view key, Stated stated);
    void force(std::string_view key, Stated stated);
    /// With the keys under it.
    void erase(std::string_view key);

    [[nodiscard]] const Stated* find(std::string_view key) const;
    /// Null if there is none.
    [[nodiscard]] Json valueOf(std::string_view key) const;
    [[nodiscard]] std::int64_t countOf(std::string_view key, std::int64_t fallback) const;
    /// Whether the key, or any under it, is set to something other than false or null.
    [[nodiscard]] bool isOn(std::string_view key) const;
    [[nodiscard]] const std::vector<Item>& items() const { return items_; }

private:
    std::vector<Item> items_;
};

/// Whether `key` is `parent` or lies under it.
bool isUnderKey(std::string_view key, std::string_view parent);

} // namespace headroom
