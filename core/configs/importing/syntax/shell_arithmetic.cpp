#include "core/base/words.h"
#include "core/configs/importing/syntax/shell.h"

#include <charconv>
#include <cstdint>
#include <optional>

namespace headroom {
namespace {

class Calculator {
public:
    explicit Calculator(std::string_view text) : rest_(text) {}

    std::optional<std::int64_t> all() {
        const auto value = sum();
        return trimmed(rest_).empty() ? value : std::nullopt;
    }

private:
    bool take(char symbol) {
        rest_ = trimmed(rest_);
        const bool found = rest_.starts_with(symbol);
        rest_.remove_prefix(found ? 1 : 0);
        return found;
    }

    /// Small enough that no product of two overflows.
    static std::optional<std::int64_t> bounded(std::int64_t value) {
        return value > INT32_MIN && value < INT32_MAX ? std::optional(value) : std::nullopt;
    }

    std::optional<std::int64_t> factor() {
        if (take('(')) {
            const auto inner = sum();
            return take(')') ? inner : std::nullopt;
        }
        std::int64_t value = 0;
        const auto result = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
        rest_.remove_prefix(result.ptr - rest_.data());
        return result.ec == std::errc() ? bounded(value) : std::nullopt;
    }

    std::optional<std::int64_t> product() {
        auto left = factor();
        while (left) {
            const bool multiplies = take('*');
            if (!multiplies && !take('/'))
                break;
            const auto right = factor();
            left = !right || (!multiplies && *right == 0) ? std::nullopt
                                                          : bounded(multiplies ? *left * *right : *left / *right);
        }
        return left;
    }

    std::optional<std::int64_t> sum() {
        auto left = product();
        while (left) {
            const bool adds = take('+');
            if (!adds && !take('-'))
                break;
            const auto right = product();
            left = right ? bounded(adds ? *left + *right : *left - *right) : std::nullopt;
        }
        return left;
    }

    std::string_view rest_;
};

} // namespace

std::string shellArithmetic(std::string_view expression) {
    const auto value = expression.size() <= 400 ? Calculator(expression).all() : std::nullopt;
    return value ? std::to_string(*value) : "";
}

} // namespace headroom
