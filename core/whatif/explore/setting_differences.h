#pragma once

#include "core/plan/plan_document.h"

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

namespace headroom {

/// A setting that is not the same in all of several plans.
struct SettingDifference {
    std::string key;
    std::string label;
    std::vector<Json> values;       ///< for each plan, written or by default; null where it is unset or does not apply
    std::vector<std::string> shown; ///< the same for people; empty where it does not apply
};

/// Compares what holds, not what is written: a default equals the same value spelled out. In the order of the settings.
std::vector<SettingDifference> settingDifferences(const std::vector<PlanDocument>& documents);

/// "4 × A100 40GB", "2 × V100 32GB + 4 × RTX 3090": one node's cards.
std::string cardsText(const Cluster& cluster);

} // namespace headroom
