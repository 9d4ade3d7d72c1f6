#include "core/configs/embedded_plan.h"
#include "core/reports/charts.h"
#include "core/reports/report.h"

#include <fmt/format.h>

namespace headroom {
namespace {

constexpr std::string_view styleSheet =
    "body{margin:0;background:#fff;color:#1f2328;font:14px/1.5 system-ui,sans-serif}\n"
    "main{max-width:820px;margin:0 auto;padding:32px 20px 56px;overflow-wrap:break-word}\n"
    "h1{font-size:26px;line-height:1.25;margin:0 0 4px}\n"
    "h2{font-size:18px;margin:36px 0 12px;padding-bottom:4px;border-bottom:1px solid #d1d9e0}\n"
    "h3{font-size:15px;margin:24px 0 8px}\n"
    "h2,h3{break-after:avoid}\n"
    "p{margin:8px 0;white-space:pre-line}\n"
    ".aside{color:#59636e;font-size:13px;margin:4px 0 16px}\n"
    ".verdict,.finding{border-left:4px solid;break-inside:avoid}\n"
    ".verdict{margin:16px 0;padding:12px 16px;font-size:16px}\n"
    ".verdict strong{display:block;font-size:22px}\n"
    ".finding{margin:12px 0;padding:0 0 0 12px;border-left-width:3px}\n"
    ".finding p{margin:2px 0}\n"
    "figure{margin:16px 0;break-inside:avoid}\n"
    "svg{display:block;width:100%;height:auto}\n"
    "svg text{font-family:system-ui,sans-serif}\n"
    ".table{overflow-x:auto;margin:12px 0 20px}\n"
    "table{width:100%;border-collapse:collapse;font-size:13px}\n"
    "th,td{padding:5px 16px 5px 0;border-bottom:1px solid #e8ebee;text-align:left;vertical-align:top}\n"
    "th{color:#59636e;font-weight:600;border-color:#c4cad1}\n"
    ".names td:first-child{color:#59636e;width:30%}\n"
    ".figure{padding:5px 0 5px 16px;text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}\n"
    ".key{white-space:nowrap}\n"
    ".key i{display:inline-block;width:10px;height:10px;margin-right:7px;border:1px solid #c4cad1}\n"
    "pre{background:#f6f8fa;padding:12px;font-size:12px;line-height:1.4;overflow-x:auto}\n"
    "summary{cursor:pointer;margin:6px 0}\n"
    "@media print{main{padding:0}*{print-color-adjust:exact}}\n";

std::string htmlTable(const ReportTable& table) {
    std::string html = fmt::format("<div class=\"table\"><table{}>\n", table.heading.empty() ? " class=\"names\"" : "");
    const auto addRow = [&](const std::vector<std::string>& cells, const char* tag, const Category* swatch) {
        html += "<tr>";
        for (std::size_t column = 0; column < cells.size(); ++column) {
            const bool hasSwatch = column == 0 && swatch != nullptr;
            html += fmt::format("<{0}{1}>{2}{3}</{0}>", tag,
                                column >= table.wordColumns ? " class=\"figure\""
                                : hasSwatch                 ? " class=\"key\""
                                                            : "",
                                hasSwatch ? fmt::format("<i style=\"background:{}\"></i>", paperColourOf(*swatch)) : "",
                                escapedXml(cells[column]));
        }
        html += "</tr>\n";
    };
    if (!table.heading.empty())
        addRow(table.heading, "th", nullptr);
    for (std::size_t row = 0; row < table.rows.size(); ++row)
        addRow(table.rows[row], "td", table.swatches.empty() ? nullptr : &table.swatches[row]);
    return html + "</table></div>";
}

std::string htmlBlock(const ReportBlock& block) {
    using enum ReportBlock::Kind;
    const std::string text = block.kind == Chart ? block.text : escapedXml(block.text);
    const std::string title = escapedXml(block.title);
    switch (block.kind) {
    case Heading:
        return "<h2>" + text + "</h2>";
    case Subheading:
        return "<h3>" + text + "</h3>";
    case Paragraph:
        return "<p>" + text + "</p>";
    case Aside:
        return "<p class=\"aside\">" + text + "</p>";
    case Verdict:
        return fmt::format(
            R"(<div class="verdict" style="border-color:{0};background:{1}"><strong style="color:{0}">{2}</strong>{3}</div>)",
            inkOf(block.tone), washOf(block.tone), title, text);
    case Finding:
        return fmt::format(
            R"(<div class="finding" style="border-color:{0}"><p><strong style="color:{0}">{1}.</strong> {2}</p>{3}</div>)",
            inkOf(block.tone), title, text,
            block.fix.empty() ? "" : "<p><strong>Fix.</strong> " + escapedXml(block.fix) + "</p>");
    case Table:
        return htmlTable(block.table);
    case Chart:
        return fmt::format(R"(<figure role="img" aria-label="{}">{}</figure>)", title, text);
    case Listing:
        return "<pre>" + text + "</pre>";
    case Plan:
        return fmt::format("<details><summary>{}</summary><pre>{}</pre></details>", title,
                           block.plan ? markedPlan(*block.plan) : text);
    }
    return {};
}

} // namespace

std::string reportHtml(const Report& report) {
    std::string html = fmt::format(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" "
        "content=\"width=device-width, initial-scale=1\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        "<title>{0}</title>\n<style>\n{1}</style>\n</head>\n<body>\n<main>\n<h1>{0}</h1>\n<p class=\"aside\">{2}</p>\n",
        escapedXml(report.title), styleSheet, escapedXml(report.subtitle));
    for (const ReportBlock& block : report.blocks)
        html += htmlBlock(block) + '\n';
    return html + "</main>\n</body>\n</html>\n";
}

} // namespace headroom
