#pragma once

#include "core/plan/plan_document.h"
#include "core/plan/settings.h"

#include <nlohmann/json.hpp>

namespace headroom {

/// The most points that one sweep takes, over both axes.
inline constexpr std::size_t mostSweepPoints = 4096;

/// One setting and the values that it takes.
struct SweepAxis {
    Setting setting;
    std::vector<Json> values;

    /// Whether every value is a number, so that they have places on a scale.
    [[nodiscard]] bool isNumeric() const;
    /// For people: "4,096", "24.0 GiB", "FlashAttention".
    [[nodiscard]] std::string labelOf(std::size_t index) const;
};

/// A key, or the end of only one key, and its values: "1,2,4", "100..400:25", "512..8192:x2", or several of these.
struct AxisRequest {
    std::string key;
    std::string values;
};

/// The document's settings that can be swept, with its model and cards among them.
std::vector<Setting> sweepableSettings(const PlanDocument& document);

/// Values that show a setting's effect around where the document has it, written as a request has them.
std::string suggestedValues(const PlanDocument& document, const Setting& setting);

/// Throws InputError for an unknown setting, an empty range, a value of the wrong type or too many points.
/// A key may belong to a strategy that only the other axis selects.
std::vector<SweepAxis> readAxes(const PlanDocument& document, const std::vector<AxisRequest>& requests);

/// The document with one of the axis's values.
PlanDocument withValue(const PlanDocument& document, const SweepAxis& axis, std::size_t index);

} // namespace headroom
