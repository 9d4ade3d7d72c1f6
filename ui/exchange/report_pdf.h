#pragma once

#include "core/reports/report.h"

namespace headroom::ui {

/// A4 pages with vector charts. The plans are attached, and the first is also in the metadata, from where Headroom
/// reopens it. Needs a QGuiApplication, but no display.
std::string reportPdf(const Report& report);

/// Renders a chart's SVG as a PNG of twice its size.
std::string chartPng(const std::string& svg);

} // namespace headroom::ui
