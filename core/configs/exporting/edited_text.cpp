#include "core/configs/exporting/edited_text.h"

#include "core/base/unicode.h"
#include "core/base/words.h"

#include <algorithm>
#include <numeric>

namespace headroom {
namespace {

/// Where a column of a mended line is in the line as it was typed. Mending takes a prompt off the front, and changes
/// signs and blanks, so both have the same letters and digits when those are counted from the end.
std::size_t typedColumn(std::string_view mended, std::size_t column, std::string_view typed) {
    if (column == 0 || mended == typed)
        return column;
    auto letters = std::count_if(mended.begin() + column, mended.end(), isNameCharacter);
    std::size_t gapEnd = typed.size();
    while (letters > 0 && gapEnd > 0)
        letters -= isNameCharacter(typed[--gapEnd]) ? 1 : 0;
    std::size_t gapBegin = gapEnd;
    while (gapBegin > 0 && !isNameCharacter(typed[gapBegin - 1]))
        --gapBegin;
    // The column is among the signs and blanks between those two letters.
    const std::string_view gap = typed.substr(gapBegin, gapEnd - gapBegin);
    const std::string_view before = mended.substr(0, column);
    const std::string_view after = mended.substr(column);
    const std::size_t signsBefore = std::find_if(before.rbegin(), before.rend(), isNameCharacter) - before.rbegin();
    const std::size_t signsAfter = std::find_if(after.begin(), after.end(), isNameCharacter) - after.begin();
    if (signsBefore > 0 && gap.ends_with(after.substr(0, signsAfter)))
        return gapEnd - signsAfter;
    return gapBegin + std::min(signsBefore, gap.size());
}

std::size_t typedPosition(std::string_view mended, std::size_t position, std::string_view typed) {
    std::size_t mendedLine = 0;
    std::size_t typedLine = 0;
    for (std::size_t end = 0; (end = mended.find('\n', mendedLine)) < position; mendedLine = end + 1)
        typedLine = std::min(typed.find('\n', typedLine), typed.size() - 1) + 1;
    const auto lineAt = [](std::string_view text, std::size_t start) {
        return text.substr(start, text.find('\n', start) - start);
    };
    return typedLine + typedColumn(lineAt(mended, mendedLine), position - mendedLine, lineAt(typed, typedLine));
}

} // namespace

EditedText::EditedText(std::string text) : start_(text), text_(std::move(text)), origins_(text_.size()) {
    std::iota(origins_.begin(), origins_.end(), 0);
}

void EditedText::replace(std::size_t position, std::size_t length, std::string_view with) {
    const auto removed = static_cast<std::ptrdiff_t>(std::min(length, text_.size() - position));
    text_.replace(position, length, with);
    const auto first = origins_.begin() + static_cast<std::ptrdiff_t>(position);
    origins_.insert(origins_.erase(first, first + removed), with.size(), std::string::npos);
}

std::string EditedText::splicedInto(std::string_view bytes) const {
    const std::string typed = decodeText(bytes);
    const std::vector<std::size_t> offsets = byteOffsetsOfText(bytes);
    const auto inTheFilesForm = [&](std::string_view added, std::size_t position) {
        // A new line ends as its neighbours do.
        const std::size_t near = std::min(typed.find('\n', position), typed.rfind('\n'));
        const std::string lineEnd = near == std::string::npos
                                        ? encodedAs("\n", bytes)
                                        : std::string(bytes.substr(offsets[near], offsets[near + 1] - offsets[near]));
        std::string encoded;
        for (const std::string_view line : linesOf(added))
            encoded += encodedAs(line, bytes) + lineEnd;
        return added.empty() || added.ends_with('\n') ? encoded : encoded.substr(0, encoded.size() - lineEnd.size());
    };

    std::string spliced;
    std::size_t copied = 0; // of the bytes
    std::size_t next = 0;   // the first position of start_ that is neither kept nor dropped yet
    std::string added;
    for (std::size_t index = 0; index <= text_.size(); ++index) {
        const std::size_t origin = index < text_.size() ? origins_[index] : start_.size();
        if (origin == std::string::npos) {
            added += text_[index];
            continue;
        }
        if (origin != next || !added.empty()) {
            const std::size_t begin = typedPosition(start_, next, typed);
            spliced += bytes.substr(copied, std::max(offsets[begin], copied) - copied);
            spliced += inTheFilesForm(added, begin);
            copied = std::max(copied, offsets[typedPosition(start_, origin, typed)]);
            added.clear();
        }
        next = origin + 1;
    }
    return spliced.append(bytes.substr(copied));
}

} // namespace headroom
