#pragma once

#include "core/configs/exporting/export.h"
#include "core/configs/importing/draft.h"
#include "core/plan/plan.h"

namespace headroom {

/// A valid plan with every setting that applies to it, written or by default, in one spelling.
struct EffectivePlan {
    explicit EffectivePlan(PlanDocument from);

    /// Null if the setting does not apply.
    [[nodiscard]] Json operator[](std::string_view key) const { return settings.valueOf(key); }
    [[nodiscard]] bool isKind(std::string_view kinds) const;
    /// What to call the model where a framework wants a hub name or a path.
    [[nodiscard]] std::string modelName() const;

    PlanDocument document;
    Plan plan;
    Draft settings;
};

/// The keys that apply to both plans, with other values.
std::vector<std::string> differingKeys(const EffectivePlan& wanted, const EffectivePlan& got);

/// Fills in the differences and their outcome.
void describeDifferences(const EffectivePlan& wanted, const EffectivePlan& got, const std::vector<std::string>& keys,
                         ExportLimits& limits);

/// A plan's placement as transformers takes it: GPUs by number, and "cpu" and "disk" by name.
Json explicitDeviceMap(const Plan& plan);

} // namespace headroom
