#include "core/base/json_text.h"
#include "core/base/unicode.h"
#include "core/base/words.h"
#include "core/configs/embedded_plan.h"
#include "core/reports/report.h"

#include <fmt/format.h>

namespace headroom {
namespace {

constexpr std::size_t longestIssue = 65'000;

/// On one line, with no markup, link or mention.
std::string markdownText(std::string_view text) {
    std::string escaped;
    const std::string line = printable(replacedAll(text, "\n", " "));
    for (std::size_t index = 0; index < line.size(); ++index) {
        const char c = line[index];
        const bool isInsideWord = index > 0 && index + 1 < line.size() && isNameCharacter(line[index - 1]) &&
                                  isNameCharacter(line[index + 1]) && line[index - 1] != '_' && line[index + 1] != '_';
        if (c == '<' || c == '>' || c == '&')
            escaped += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
        else if (c == '@' || c == '#')
            escaped.append(c == '@' ? "@" : "\\#").append("&#8203;");
        else if (mentions("\\`*[]|~$", {&c, 1}) || (c == '_' && !isInsideWord) ||
                 (index == 0 && mentions("-+=", {&c, 1})))
            escaped += {'\\', c};
        else
            escaped += c;
    }
    return std::string(trimmed(replacedAll(replacedAll(escaped, "://", ":&#8203;//"), "www.", "www&#8203;.")));
}

std::string markdownTable(const ReportTable& table) {
    const auto rowOf = [](const std::vector<std::string>& cells) {
        std::string row = "|";
        for (const std::string& cell : cells)
            row += ' ' + markdownText(cell) + " |";
        return row + '\n';
    };
    const std::vector<std::string> heading =
        table.heading.empty() ? std::vector<std::string>{"Setting", "Value"} : table.heading;
    std::string text = rowOf(heading) + '|';
    for (std::size_t column = 0; column < heading.size(); ++column)
        text += column < table.wordColumns ? "---|" : "--:|";
    text += '\n';
    for (const auto& row : table.rows)
        text += rowOf(row);
    return text;
}

std::string markdownListing(std::string_view text) {
    std::string fence = "```";
    while (mentions(text, fence))
        fence += fence;
    std::string lines;
    for (const std::string_view line : linesOf(text))
        lines += (line == markdownPlanMark ? " " : "") + printable(line) + '\n';
    return fence + "text\n" + lines + fence + '\n';
}

std::string markdownPlan(const ReportBlock& block, bool isBrief) {
    std::string json;
    const std::string written = isBrief && block.plan ? compactJson(block.plan->json()) : block.text;
    for (const std::string_view line : linesOf(written))
        json += printable(line) + '\n';
    // Both can occur only inside JSON strings, where an escape means the same.
    json = replacedAll(replacedAll(json, "`", "\\u0060"), "<", "\\u003c");
    return fmt::format("<details><summary>Plan JSON</summary>\n\n{}\n\n{}\n```json\n{}```\n\n</details>\n",
                       markdownText(block.title), markdownPlanMark, json);
}

std::string markdownBlock(const ReportBlock& block, bool isBrief) {
    using enum ReportBlock::Kind;
    switch (block.kind) {
    case Heading:
        return "## " + markdownText(block.text) + '\n';
    case Subheading:
        return "### " + markdownText(block.text) + '\n';
    case Paragraph:
    case Aside:
        return markdownText(block.text) + '\n';
    case Verdict:
        return fmt::format("> **{}.** {}\n", block.title, markdownText(block.text));
    case Finding:
        return fmt::format("- **{}.** {}\n{}", block.title, markdownText(block.text),
                           block.fix.empty() ? "" : "  - **Fix.** " + markdownText(block.fix) + '\n');
    case Table:
        return markdownTable(block.table);
    case Listing:
        return markdownListing(block.text);
    case Plan:
        return markdownPlan(block, isBrief);
    case Chart:
        break; // an issue cannot hold a picture inline, and the tables have its figures
    }
    return {};
}

} // namespace

std::string reportMarkdown(const Report& report) {
    std::string text;
    for (const bool isBrief : {false, true}) {
        text = fmt::format("# {}\n\n{}\n", markdownText(report.title), markdownText(report.subtitle));
        bool isCut = false;
        for (const ReportBlock& block : report.blocks) {
            const std::string part = markdownBlock(block, isBrief);
            // The plans come last, and room is kept for them.
            const bool fits =
                !(isBrief && block.isDetail) &&
                text.size() + part.size() <
                    (isBrief && block.kind != ReportBlock::Kind::Plan ? longestIssue * 3 / 4 : longestIssue);
            text += fits && !part.empty() ? '\n' + part : "";
            isCut = isCut || !fits;
        }
        if (!isCut)
            return text;
    }
    return text + "\nSome parts were left out to fit a GitHub issue. The HTML report has them all.\n";
}

} // namespace headroom
