#pragma once

#include "core/base/json.h"
#include "core/plan/keys/plan_key.h"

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
    template <class Value = Json>
    [[nodiscard]] auto implies(Value other) const;
    [[nodiscard]] bool isWritten() const { return origin.standing >= Standing::Written; }
};

/// A Stated that remembers its value's C++ type, so that offering it for a key of another type does not compile.
template <class Value>
struct StatedAs : Stated {};

/// One of an enum's values. It becomes a word only when it is offered for a key, since the key has the words.
template <class Value>
struct StatedChoice {
    Value value;
    Origin origin;
};

template <class Value>
auto statedAs(Value value, Origin origin) {
    if constexpr (std::is_enum_v<Value>)
        return StatedChoice<Value>{value, std::move(origin)};
    else if constexpr (std::same_as<Value, Json> || std::same_as<Value, std::string>)
        return Stated{Json(std::move(value)), std::move(origin)}; // from the user's file: reading the plan checks it
    else
        return StatedAs<std::conditional_t<std::same_as<Value, int>, std::int64_t, Value>>{
            {Json(std::move(value)), std::move(origin)}};
}

template <class Value>
auto Stated::implies(Value other) const {
    return statedAs(std::move(other), origin);
}

/// `reason` is a sentence for the user, which becomes a finding.
template <class Value = Json>
auto guessed(Value value, std::string reason) {
    return statedAs(std::move(value), {Standing::Guess, std::move(reason)});
}

template <class Value>
auto byDefault(Value value, std::string reason) {
    return statedAs(std::move(value), {Standing::ToolDefault, std::move(reason)});
}

/// Values by dotted key, each the best-founded of those offered.
class Draft {
public:
    using Item = std::pair<std::string, Stated>;

    void offer(std::string_view key, Stated stated);
    void force(std::string_view key, Stated stated);

    // The same for a value whose type is known, which must be the key's.
    template <class Value, class Given>
    void offer(const PlanKey<Value>& key, const StatedAs<Given>& stated) {
        offer(key.path, checked(key, stated));
    }
    template <class Value, class Given>
    void offer(const PlanKey<Value>& key, const StatedChoice<Given>& stated) {
        offer(key.path, checked(key, stated));
    }
    template <class Value, class Given>
    void force(const PlanKey<Value>& key, const StatedAs<Given>& stated) {
        force(key.path, checked(key, stated));
    }
    template <class Value, class Given>
    void force(const PlanKey<Value>& key, const StatedChoice<Given>& stated) {
        force(key.path, checked(key, stated));
    }

    /// With the keys under it.
    void erase(std::string_view key);

    [[nodiscard]] const Stated* find(std::string_view key) const;
    /// Null if there is none.
    [[nodiscard]] Json valueOf(std::string_view key) const;
    template <class Value, ValueFor<Value> Given>
    [[nodiscard]] bool has(const PlanKey<Value>& key, const Given& value) const {
        return valueOf(key) == jsonOf(key, value);
    }
    [[nodiscard]] std::int64_t countOf(std::string_view key, std::int64_t fallback) const;
    /// Whether the key, or any under it, is set to something other than false or null.
    [[nodiscard]] bool isOn(std::string_view key) const;
    [[nodiscard]] const std::vector<Item>& items() const { return items_; }

private:
    template <class Value, ValueFor<Value> Given>
    static Stated checked(const PlanKey<Value>& key, const StatedAs<Given>& stated) {
        if constexpr (std::same_as<Value, bool>) // some flags are written as words, such as "auto" and "static"
            return {jsonOf(key, stated.value == Json(true)), stated.origin};
        else
            return stated;
    }
    template <class Value, ValueFor<Value> Given>
    static Stated checked(const PlanKey<Value>& key, const StatedChoice<Given>& stated) {
        return {jsonOf(key, stated.value), stated.origin};
    }

    std::vector<Item> items_;
};

/// Whether `key` is `parent` or lies under it.
bool isUnderKey(std::string_view key, std::string_view parent);

} // namespace headroom
