#pragma once

#include "core/reports/report.h"

#include <filesystem>

namespace headroom::ui {

enum class ReportFormat : std::uint8_t { Html, Pdf, Markdown, Csv, Json, Svg, Png };

/// By its suffix. Throws InputError if that is none of them.
ReportFormat reportFormatOf(const std::filesystem::path& file);

/// The file's content. PDF and PNG need a QGuiApplication.
/// SVG and PNG hold one chart: "timeline", "usage", "host" or "change". Empty takes the first for one plan, and the
/// second for several.
std::string renderReport(const ReportSubject& subject, ReportFormat format, const std::string& chart = {});

} // namespace headroom::ui
