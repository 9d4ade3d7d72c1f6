#include "core/evidence/logs/nvidia_smi.h"

#include "core/base/spelling.h"
#include "core/base/unicode.h"
#include "core/evidence/logs/log_text.h"
#include "core/evidence/probes/hardware.h"

#include <algorithm>
#include <map>

namespace headroom::own_run {
namespace {

class ListingReader {
public:
    void read(std::string_view line) {
        constexpr std::size_t longestRow = 1000;
        if (line.size() > longestRow || trimmed(line).empty())
            return;
        const std::vector<std::string_view> cells = splitAt(line, '|');
        if (cells.size() >= 4)
            readCardRow(cells[1], cells[2]);
        else if (cells.size() == 3)
            readProcessRow(wordsOf(cells[1]));
        if (!readCsvHeading(line) && !readCsvRow(line))
            readBareCsvRow(line);
    }

    [[nodiscard]] std::vector<ListedGpu> cards() const {
        std::vector<ListedGpu> cards;
        cards.reserve(cards_.size());
        for (const auto& entry : cards_)
            cards.push_back(entry.second);
        return cards;
    }

private:
    void add(std::int64_t index, std::string_view name, Bytes total, std::optional<Bytes> used) {
        constexpr std::int64_t mostCards = 1024;
        if (index < mostCards && !total.isZero())
            cards_[index] = {static_cast<int>(index), shortened(printable(trimmed(name)), 60), total, used};
    }

    /// A card takes two rows: "0  Tesla T4  Off | 00000000:00:04.0 Off", and then "… | 3MiB / 15360MiB".
    void readCardRow(std::string_view left, std::string_view middle) {
        const std::vector<std::string_view> words = wordsOf(left);
        if (words.size() >= 3 && leadingInteger(words.front()) && std::count(middle.begin(), middle.end(), ':') == 2) {
            const std::string_view name(words[1].data(), words.back().data() - words[1].data());
            named_ = {*leadingInteger(words.front()), name};
            return;
        }
        const std::string memory = squeezed(middle);
        if (const auto total = sizeAfter(memory, "/"); total && named_) {
            add(named_->first, named_->second, *total, sizeBefore(memory, "/"));
            named_.reset();
        }
    }

    /// "0  N/A  N/A  51724  C  /usr/bin/python3  5776MiB".
    void readProcessRow(const std::vector<std::string_view>& words) {
        const auto type = std::find_if(words.begin(), words.end(), [](std::string_view word) {
            return word.find_first_not_of("CGM+") == std::string_view::npos;
        });
        if (type == words.end() || type - words.begin() < 2)
            return;
        const auto card = cards_.find(leadingInteger(words.front()).value_or(-1));
        const auto pid = leadingInteger(*std::prev(type));
        const auto size = leadingSize(squeezed(words.back()));
        if (card != cards_.end() && pid && size)
            card->second.processes.push_back({*pid, size->bytes});
    }

    bool readCsvHeading(std::string_view line) {
        const std::string lower = lowerCase(line);
        if (lower.find("memory.total") == std::string::npos || lower.find("--query") != std::string::npos)
            return false;
        const std::size_t first = line.find_first_of(",;\t|");
        separator_ = first == std::string_view::npos ? ',' : line[first];
        columns_.clear();
        for (const std::string_view cell : splitAt(lower, separator_))
            columns_.emplace_back(trimmed(cell.substr(0, cell.find_first_of("[("))));
        rows_ = 0;
        return true;
    }

    bool readCsvRow(std::string_view line) {
        const std::vector<std::string_view> cells = splitAt(line, separator_);
        const auto cell = [&](std::string_view name) {
            const auto column =
                static_cast<std::size_t>(std::find(columns_.begin(), columns_.end(), name) - columns_.begin());
            return column < std::min(columns_.size(), cells.size()) ? trimmed(cells[column]) : std::string_view();
        };
        // With nounits, figures are in MiB all the same.
        const auto size = [&](std::string_view name) { return sizeAfter(squeezed(cell(name)) + "mib", ""); };
        const std::optional<Bytes> total = size("memory.total");
        if (!total || cells.size() < columns_.size())
            return false;
        const bool hasIndex = std::count(columns_.begin(), columns_.end(), "index") > 0;
        if (const auto index = hasIndex ? leadingInteger(cell("index")) : std::optional(rows_++))
            add(*index, cell("name").empty() ? cell("gpu_name") : cell("name"), *total, size("memory.used"));
        return true;
    }

    /// Under noheader no column is named, so a row counts only if it names a known card and that card's size.
    void readBareCsvRow(std::string_view line) {
        if (line.find("MiB") == std::string_view::npos)
            return;
        const std::vector<std::string_view> cells = splitAt(line, ',');
        Bytes largest;
        for (const std::string_view cell : cells)
            largest = std::max(largest, sizeAfter(squeezed(cell), "").value_or(Bytes()));
        for (const std::string_view cell : cells) {
            if (!largest.isZero() && cardNamed(std::string(cell), largest) != nullptr) {
                const bool hasIndex = trimmed(cells.front()).find_first_not_of("0123456789") == std::string_view::npos;
                return add(hasIndex ? leadingInteger(trimmed(cells.front())).value_or(0) : rows_++, cell, largest, {});
            }
        }
    }

    std::map<std::int64_t, ListedGpu> cards_;
    std::optional<std::pair<std::int64_t, std::string_view>> named_;
    std::vector<std::string> columns_;
    char separator_ = ',';
    std::int64_t rows_ = 0;
};

} // namespace

std::vector<ListedGpu> readNvidiaSmi(std::span<const std::string_view> lines) {
    ListingReader reader;
    for (const std::string_view line : lines)
        reader.read(line);
    return reader.cards();
}

} // namespace headroom::own_run
