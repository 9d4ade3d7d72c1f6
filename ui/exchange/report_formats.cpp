#include "ui/exchange/report_formats.h"

#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/spelling.h"
#include "core/reports/charts.h"
#include "core/reports/shareable_subject.h"
#include "ui/exchange/report_pdf.h"

#include <nlohmann/json.hpp>

namespace headroom::ui {
namespace {

std::string chartNamed(const PlanComparison& comparison, const std::string& name) {
    const Prediction& prediction = comparison.plans.front().answer.prediction;
    const bool isComparison = comparison.plans.size() > 1;
    if (name == "change" && !isComparison)
        throw InputError("--chart", "the change needs two plans");
    if (name == "change")
        return changeChart(comparison.changes.back().gpu);
    if (name == "host" && prediction.hosts.empty())
        throw InputError("--chart", "a snapshot's trace records no host memory");
    if (name == "host")
        return timelineChart(*fullestHost(prediction).timeline, fullestHost(prediction).peak,
                             fullestHost(prediction).capacity);
    if (name == "usage" || (name.empty() && isComparison))
        return usageChart(isComparison ? planRows(comparison) : deviceRows(prediction));
    return timelineChart(*fullestDevice(prediction).timeline, fullestDevice(prediction).peak.total,
                         fullestDevice(prediction).capacity);
}

} // namespace

ReportFormat reportFormatOf(const std::filesystem::path& file) {
    using enum ReportFormat;
    const std::string suffix = lowerCase(file.extension().string());
    for (const auto& [name, format] : {std::pair(".html", Html),
                                       {".htm", Html},
                                       {".pdf", Pdf},
                                       {".md", Markdown},
                                       {".markdown", Markdown},
                                       {".csv", Csv},
                                       {".json", Json},
                                       {".svg", Svg},
                                       {".png", Png}})
        if (suffix == name)
            return format;
    throw InputError({}, "must end in .html, .pdf, .md, .csv or .json; or in .svg or .png for one chart",
                     file.string());
}

std::string renderReport(const ReportSubject& given, ReportFormat format, const std::string& chart) {
    const ReportSubject subject = shareableSubject(given);
    switch (format) {
    case ReportFormat::Html:
        return reportHtml(composeReport(subject));
    case ReportFormat::Pdf:
        return reportPdf(composeReport(subject));
    case ReportFormat::Markdown:
        return reportMarkdown(composeReport(subject));
    case ReportFormat::Csv:
        return reportCsv(subject);
    case ReportFormat::Json:
        return formatJson(reportJson(subject));
    case ReportFormat::Svg:
        return chartNamed(subject.comparison, chart) + '\n';
    case ReportFormat::Png:
        return chartPng(chartNamed(subject.comparison, chart));
    }
    return {};
}

} // namespace headroom::ui
