#pragma once

#include <memory_resource>
#include <string_view>

namespace headroom {

/// What a trace calls something. It is either a string literal or text that the trace keeps in a NameStore, so it
/// stays valid when the model that was simulated is gone. It costs one pointer.
class Name {
public:
    constexpr Name() = default;
    template <std::size_t Size>
    constexpr Name(const char (&literal)[Size]) : text_(literal) {}

    [[nodiscard]] std::string_view text() const { return text_; }
    /// Whether it was made from this very constant. The text is not compared.
    [[nodiscard]] bool is(const char* constant) const { return text_ == constant; }

private:
    friend class NameStore;
    const char* text_ = "";
};

class NameStore {
public:
    /// A copy that lasts as long as the store.
    Name keep(std::string_view text) {
        auto* copy = static_cast<char*>(memory_.allocate(text.size() + 1, 1));
        copy[text.copy(copy, text.size())] = '\0';
        Name name;
        name.text_ = copy;
        return name;
    }

private:
    std::pmr::monotonic_buffer_resource memory_;
};

} // namespace headroom
