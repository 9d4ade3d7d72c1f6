#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// Text that remembers what was changed in it, so that the same changes can be made to the bytes of its file.
class EditedText {
public:
    explicit EditedText(std::string text);

    [[nodiscard]] const std::string& text() const { return text_; }

    void replace(std::size_t position, std::size_t length, std::string_view with);
    void insert(std::size_t position, std::string_view with) { replace(position, 0, with); }
    void erase(std::size_t position, std::size_t length) { replace(position, length, {}); }

    /// The file with the changes, in its own encoding and line ends. Every other byte stays, valid text or not.
    /// The starting text is the file as it was read, which may have mended its typing but must have kept its lines.
    [[nodiscard]] std::string splicedInto(std::string_view bytes) const;

private:
    std::string start_;
    std::string text_;
    std::vector<std::size_t> origins_; ///< for each byte of text_, its position in start_, or npos if it is new
};

} // namespace headroom
