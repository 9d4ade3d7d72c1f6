#pragma once

#include "core/whatif/explore/comparison.h"

#include <optional>
#include <string>
#include <vector>

namespace headroom {

/// A probe's result, a snapshot or a log, in words.
struct ReportMeasurement {
    std::string title;
    std::string text;
    std::size_t plan = 0; ///< which of the report's plans it was compared with
};

/// What a report is about: one plan, or several with the first as the baseline. Each prediction carries its advice.
struct ReportSubject {
    PlanComparison comparison;
    std::vector<ReportMeasurement> measurements;
};

enum class Tone : std::uint8_t { Plain, Good, Caution, Bad };

struct ReportTable {
    std::vector<std::string> heading; ///< empty for a list of names and values
    std::vector<std::vector<std::string>> rows;
    std::size_t wordColumns = 1;    ///< the rest hold figures
    std::vector<Category> swatches; ///< empty, or one for each row
};

/// A piece of a report. All text is plain: each format escapes it.
struct ReportBlock {
    enum class Kind : std::uint8_t {
        Heading,
        Subheading,
        Paragraph,
        Aside,   ///< small print
        Verdict, ///< `title` in the block's tone, then `text`
        Finding, ///< `title`, `text`, then `fix`
        Table,
        Chart,   ///< `text` is SVG, and `title` says what it shows
        Listing, ///< text in columns
        Plan,    ///< `text` is the plan's JSON
    };

    Kind kind = Kind::Paragraph;
    std::string text;
    std::string title;
    std::string fix;
    Tone tone = Tone::Plain;
    ReportTable table;
    std::optional<PlanDocument> plan;
    bool isDetail = false; ///< may be left out where room is short
};

struct Report {
    std::string title;
    std::string subtitle;
    std::vector<ReportBlock> blocks;
};

Report composeReport(const ReportSubject& subject);

/// "#1a7f37".
std::string_view inkOf(Tone tone);
/// A pale ground to go with it.
std::string_view washOf(Tone tone);

/// One file, with no scripts and nothing to fetch.
std::string reportHtml(const Report& report);
/// Within the 65,536 characters of a GitHub issue.
std::string reportMarkdown(const Report& report);
/// One figure a row, in bytes. No cell can be taken for a formula.
std::string reportCsv(const ReportSubject& subject);
Json reportJson(const ReportSubject& subject);

} // namespace headroom
