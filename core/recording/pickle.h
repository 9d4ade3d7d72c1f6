#pragma once

#include "core/recording/progress.h"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headroom::own_run {

/// The plain data in a Python pickle: numbers, text, lists and dictionaries. There is no interpreter behind it,
/// so nothing can be imported or called, and a pickle that asks for either is refused.
class Pickle {
public:
    enum class Value : std::uint32_t {};
    enum class Kind : std::uint8_t {
        None,
        Integer,  ///< also True and False
        Text,     ///< also bytes
        Sequence, ///< a list, tuple or set
        Dictionary,
        Other, ///< a float, or an integer of more than 64 bits
    };

    /// Time and memory are linear in the size. Throws InputError, or Cancelled.
    explicit Pickle(std::string bytes, const ProgressHook& progress = {});

    [[nodiscard]] Value root() const { return root_; }
    [[nodiscard]] Kind kind(Value value) const { return isInline(value) ? Kind::Integer : node(value).kind; }

    /// These need a value of their own kind.
    [[nodiscard]] std::int64_t integer(Value value) const {
        return isInline(value) ? static_cast<std::uint32_t>(value) & ~inlineFlag : node(value).payload;
    }
    [[nodiscard]] std::string_view text(Value value) const {
        return {bytes_.data() + node(value).payload, node(value).count};
    }
    /// A dictionary's are its keys and values in turn.
    [[nodiscard]] std::span<const Value> items(Value value) const {
        return {items_.data() + node(value).payload, node(value).count};
    }

    /// A pickle can refer to one text or container many times. Each has one identity, below identityCount().
    [[nodiscard]] static std::size_t identity(Value value) { return static_cast<std::size_t>(value); }
    [[nodiscard]] std::size_t identityCount() const { return nodes_.size(); }
    /// In all containers together, each container counted once.
    [[nodiscard]] std::size_t itemCount() const { return items_.size(); }

private:
    class Machine;

    /// Small non-negative integers are held in the Value itself.
    static constexpr std::uint32_t inlineFlag = 1U << 31U;

    struct Node {
        std::int64_t payload = 0; ///< the integer, or where the text or the items begin
        std::uint32_t count = 0;
        Kind kind = Kind::None;
        bool hasSpareRoom = false; ///< its items may grow in place up to the next power of two
    };

    static bool isInline(Value value) { return (static_cast<std::uint32_t>(value) & inlineFlag) != 0; }
    [[nodiscard]] const Node& node(Value value) const { return nodes_[identity(value)]; }

    std::string bytes_;
    std::vector<Node> nodes_;
    std::vector<Value> items_;
    Value root_{};
};

} // namespace headroom::own_run
