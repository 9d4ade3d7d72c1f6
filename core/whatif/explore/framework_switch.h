#pragma once

#include "core/plan/keys/key_value.h"
#include "core/whatif/explore/premises.h"

namespace headroom {

/// Changes that are made one after the other.
using Route = std::vector<Fix>;

/// Builds changes to another framework that keep the plan's compute type and its fp32 copy of the weights, if any.
/// In each, `name` is the new strategy in words, and `strategy` is the plan's new section.
class FrameworkSwitch {
public:
    FrameworkSwitch(const StartingPlan& origin, const Premise& premise, const Plan& neutral);

    /// To a framework that keeps fp32 master weights beside 16-bit ones.
    [[nodiscard]] Route withMaster(const std::string& name, const Json& strategy) const;
    /// To one that gets mixed precision from autocast over fp32 weights.
    [[nodiscard]] Route withAutocast(const std::string& name, const Json& strategy) const;
    /// To one that casts fp32 weights itself. `strategy` must ask it for mixedType().
    [[nodiscard]] Route withOwnCast(const std::string& name, const Json& strategy) const;

    /// The 16-bit type to compute in, if the weights must be updated in fp32.
    [[nodiscard]] std::optional<DType> mixedType() const { return isMixed_ ? std::optional(compute_) : std::nullopt; }
    /// The plan under the search's premise, with a strategy that takes any model and cluster.
    [[nodiscard]] const Plan& neutral() const { return neutral_; }
    [[nodiscard]] bool hasOneGpu() const { return neutral_.cluster.worldSize() == 1; }

private:
    [[nodiscard]] Route to(const std::string& name, const Json& strategy, DType weights,
                           std::optional<DType> autocast) const;

    const StartingPlan& origin_;
    const Plan& neutral_;
    bool needsFp16_;
    bool hasAdapters_;
    DType compute_;
    bool isMixed_;
};

} // namespace headroom
