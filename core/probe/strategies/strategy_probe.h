#pragma once

#include "core/probe/trainer_limits.h"

#include <nlohmann/json.hpp>

#include <memory>

namespace headroom {

/// Edits a plan into one that the probe's trainer runs, and lists each change for the user.
struct ProbeAdapter : ProbePlan {
    template <class Value, ValueFor<Value> Given>
    void replace(bool needed, const PlanKey<Value>& key, const Given& value, std::string change) {
        if (needed)
            document = document.with(key, value);
        note(needed, std::move(change));
    }
    void remove(bool needed, std::string_view key, std::string change) {
        if (needed)
            document = document.without(key);
        note(needed, std::move(change));
    }
    /// For a difference that needs no edit, because the trainer ignores the setting.
    void note(bool differs, std::string change) {
        if (differs)
            changes.push_back(std::move(change));
    }
};

/// A strategy's descriptor in this room. Each one whose options say `isProbed` has a probeOf() in this folder.
class StrategyProbe {
public:
    virtual ~StrategyProbe() = default;

    /// Replaces what the trainer lacks in how it holds the weights, adapters and optimizer state.
    virtual void adaptState(ProbeAdapter& /*adapter*/, const Plan& /*plan*/) const {}
    /// Runs after every other edit, so it may replace the whole strategy.
    virtual void adaptLayout(ProbeAdapter& /*adapter*/, const Plan& /*plan*/) const {}

    // Sizes that must be cut when the model is shrunk to fit this machine.

    struct SizeSetting {
        Elements size;
        PlanDocument (&with)(const PlanDocument& document, double elements);
    };
    /// A reduce bucket that is allocated whole, however small the model.
    [[nodiscard]] virtual std::optional<SizeSetting> wholeBucket(const Plan& /*plan*/) const { return {}; }
    /// A chunk size below which a model is not sharded at all.
    [[nodiscard]] virtual std::optional<SizeSetting> leastChunk(const Plan& /*plan*/) const { return {}; }
};

/// Throws InputError if the probe does not run the plan's strategy.
const StrategyProbe& probeOf(const Plan& plan);

} // namespace headroom
