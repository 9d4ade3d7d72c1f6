#include "core/base/secrets.h"
#include "core/base/words.h"
#include "core/configs/exporting/config_editor.h"

#include <fmt/format.h>

#include <algorithm>

namespace headroom {
namespace {

struct DiffLine {
    char mark;
    std::size_t number; ///< from 0: in the new text for an added line, and otherwise in the old
};

/// Edits are few and short, so after a mismatch the nearest pair of equal lines is the right one.
std::vector<DiffLine> alignedLines(const std::vector<std::string_view>& before,
                                   const std::vector<std::string_view>& after) {
    constexpr std::size_t farthest = 400;
    std::vector<DiffLine> lines;
    std::size_t a = 0;
    std::size_t b = 0;
    const auto nextMatch = [&]() -> std::pair<std::size_t, std::size_t> {
        for (std::size_t distance = 0; distance < farthest; ++distance)
            for (std::size_t removed = 0; removed <= distance; ++removed)
                if (a + removed < before.size() && b + distance - removed < after.size() &&
                    before[a + removed] == after[b + distance - removed])
                    return {a + removed, b + distance - removed};
        return {before.size(), after.size()};
    };
    while (a < before.size() || b < after.size()) {
        const auto [nextA, nextB] = nextMatch();
        while (a < nextA)
            lines.push_back({'-', a++});
        while (b < nextB)
            lines.push_back({'+', b++});
        if (a < before.size()) {
            lines.push_back({' ', a++});
            ++b;
        }
    }
    return lines;
}

} // namespace

std::string unifiedDiff(std::string_view before, std::string_view after, const std::string& name) {
    constexpr std::ptrdiff_t context = 2;
    const std::vector<DiffLine> lines = alignedLines(linesOf(before), linesOf(after));
    // Whole texts are masked, since a credential's name may be on a line that the diff does not show.
    const std::string maskedBefore = withSecretsHidden(before);
    const std::string maskedAfter = withSecretsHidden(after, secretsIn(before));
    const std::vector<std::string_view> shownBefore = linesOf(maskedBefore);
    const std::vector<std::string_view> shownAfter = linesOf(maskedAfter);
    const auto isChange = [](const DiffLine& line) { return line.mark != ' '; };
    const auto count = [](auto begin, auto end, char other) {
        return std::count_if(begin, end, [&](const DiffLine& line) { return line.mark != other; });
    };
    std::string text;
    for (auto change = std::find_if(lines.begin(), lines.end(), isChange); change != lines.end();) {
        const auto begin = change - std::min(context, change - lines.begin());
        auto end = change;
        while (change != lines.end() && change - end <= 2 * context) {
            end = change + 1;
            change = std::find_if(end, lines.end(), isChange);
        }
        end += std::min(context, lines.end() - end);
        text += fmt::format("@@ -{},{} +{},{} @@\n", count(lines.begin(), begin, '+') + 1, count(begin, end, '+'),
                            count(lines.begin(), begin, '-') + 1, count(begin, end, '-'));
        for (auto line = begin; line != end; ++line)
            text += fmt::format("{}{}\n", line->mark, (line->mark == '+' ? shownAfter : shownBefore).at(line->number));
    }
    return text.empty() ? text : fmt::format("--- {0}\n+++ {0} (revised)\n{1}", name, text);
}

} // namespace headroom
