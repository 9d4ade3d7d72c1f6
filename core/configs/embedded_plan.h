#pragma once

#include "core/plan/plan_document.h"

#include <optional>
#include <string>

namespace headroom {

/// The plan as a report carries it: with its model's config inside it, and without credentials or the user's paths.
PlanDocument portablePlan(const PlanDocument& document);

/// The plan as XML text between two marks, for HTML and for a PDF's metadata.
std::string markedPlan(const PlanDocument& document);

/// What goes before the plan's code block in Markdown.
inline constexpr std::string_view markdownPlanMark = "<!-- headroom-plan -->";

/// The JSON of the first plan in a report of any format; nothing if the bytes are no report.
std::optional<std::string> embeddedPlanText(std::string_view bytes);

/// Safe in HTML and SVG, as text or as an attribute.
std::string escapedXml(std::string_view text);

} // namespace headroom
