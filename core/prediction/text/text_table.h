#pragma once

#include <string>
#include <vector>

namespace headroom {

/// Aligned columns for a terminal. Control characters in cells are escaped.
class TextTable {
public:
    /// The first `wordColumns` columns align left, and the rest, which hold figures, right.
    explicit TextTable(std::vector<std::string> heading, std::size_t wordColumns = 1);

    void add(std::vector<std::string> row);
    [[nodiscard]] std::string text(std::size_t indent = 0) const;

private:
    std::vector<std::vector<std::string>> rows_;
    std::vector<std::size_t> widths_;
    std::size_t wordColumns_;
};

/// Breaks text between words, and indents every line.
std::string wrapText(const std::string& text, std::size_t indent, std::size_t width = 100);

} // namespace headroom
