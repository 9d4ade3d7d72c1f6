#include "core/prediction/text/text_table.h"

#include "core/base/unicode.h"

#include <algorithm>
#include <sstream>

namespace headroom {

TextTable::TextTable(std::vector<std::string> heading, std::size_t wordColumns) : wordColumns_(wordColumns) {
    add(std::move(heading));
}

void TextTable::add(std::vector<std::string> row) {
    widths_.resize(std::max(widths_.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
        row[column] = printable(row[column]);
        widths_[column] = std::max(widths_[column], characterCount(row[column]));
    }
    rows_.push_back(std::move(row));
}

std::string TextTable::text(std::size_t indent) const {
    constexpr std::size_t gutter = 3;
    std::string text;
    for (const std::vector<std::string>& row : rows_) {
        std::string line(indent, ' ');
        for (std::size_t column = 0; column < row.size(); ++column) {
            const std::string padding(widths_[column] - characterCount(row[column]), ' ');
            line += column < wordColumns_ ? row[column] + padding : padding + row[column];
            line.append(gutter, ' ');
        }
        text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    return text;
}

std::string wrapText(const std::string& text, std::size_t indent, std::size_t width) {
    std::istringstream words(printable(text));
    std::string wrapped(indent, ' ');
    std::size_t column = indent;
    for (std::string word; words >> word;) {
        const std::size_t length = characterCount(word);
        if (column > indent && column + 1 + length > width) {
            wrapped.append("\n").append(indent, ' ');
            column = indent;
        } else if (column > indent) {
            wrapped += ' ';
            ++column;
        }
        wrapped += word;
        column += length;
    }
    return wrapped + '\n';
}

} // namespace headroom
