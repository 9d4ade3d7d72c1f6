#pragma once

#include "core/base/json.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

inline constexpr int deepestConfigNesting = 48;
/// With aliases expanded.
inline constexpr std::size_t mostConfigValues = 200'000;

/// Which of the two limits a file has passed, in words.
std::optional<std::string> excessOf(int depth, std::size_t values);

/// One value of a user's file, in any syntax, with the place where it is written.
struct ConfigNode {
    enum class Kind : std::uint8_t {
        Scalar,
        List,
        Map,
        Unknown, ///< only running the script would tell; `text` is the expression
    };

    Kind kind = Kind::Scalar;
    std::string key;  ///< in the map that holds it
    std::string text; ///< of a scalar, without its quotes
    bool isQuoted = false;
    std::vector<ConfigNode> children;

    std::string file;
    int line = 1;
    std::size_t keyBegin = 0; ///< this and the next two are offsets into the text
    std::size_t begin = 0;
    std::size_t end = 0;
    bool isBlock = false;    ///< laid out by lines rather than in brackets
    bool isBorrowed = false; ///< through an alias or a variable, so the offsets are not its own

    mutable bool wasRead = false; ///< what nobody reads is reported afterwards
    mutable bool wasEntered = false;

    /// In any letter case, and with "-" for "_". Null if there is no such member.
    [[nodiscard]] const ConfigNode* member(std::string_view name) const;
    /// Sets a member, making the maps on the way: how a command line overrides a file.
    void overrideAt(const std::vector<std::string>& path, ConfigNode value);
    void setFile(const std::string& name);
    [[nodiscard]] bool isNull() const;
    /// Numbers and truth values get their type whether or not they are quoted.
    [[nodiscard]] Json json() const;
};

/// Lower case, with "_" for "-".
std::string plainKey(std::string_view key);
/// The value that a scalar's text stands for: 5e7 and "50000000" are the same whole number, and True is true.
Json typedScalar(std::string_view text);

/// Drops a key that is repeated with the same value, and refuses one that is repeated with another.
void refuseRepeatedKeys(ConfigNode& map);
[[noreturn]] void failAtLine(int line, const std::string& cause);

/// Turns the lines and columns that parsers count in characters into offsets.
class LineTable {
public:
    explicit LineTable(std::string_view text);
    /// Both count from 0.
    [[nodiscard]] std::size_t offsetOf(std::size_t line, std::size_t column) const;
    /// Counts from 1.
    [[nodiscard]] int lineAt(std::size_t offset) const;

private:
    std::vector<std::size_t> characters_; ///< the offset of each
    std::vector<std::size_t> lines_;      ///< the first character of each
};

} // namespace headroom
