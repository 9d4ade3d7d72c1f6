#pragma once

#include "core/configs/exporting/effective.h"
#include "core/configs/importing/source.h"

namespace headroom {

class Gathering;

/// How a run with this strategy is started: accelerate's distributed_type. A strategy that accelerate lacks takes
/// the nearest, and the export then lists what differs.
enum class Launch : std::uint8_t { OneProcess, Ddp, Fsdp, Zero };

/// A strategy's descriptor in this room, which its file in this folder gives through configOf().
struct StrategyConfig {
    Launch launch;
    /// The ZeRO stage that shards what the plan does, for tools that have only ZeRO.
    int (&nearestZeroStage)(const EffectivePlan& plan);

    /// The export target that can say all of its options, if there is one.
    std::optional<SourceKind> nativeFile;
    int fsdpVersion = 0;
    /// Its keys that are set in the training script, since a launcher's config has no place for them.
    std::vector<KeyPath> scriptsKeys;
    /// Optional. Rewrites plan.settings so that two plans that run alike compare equal.
    void (*normalize)(EffectivePlan& plan) = nullptr;

    // Import. `outline` has only the model and the cluster.

    bool takesParallelDegrees = false;
    /// Optional. For a strategy whose own config decides the batch and the types. It runs before they are settled.
    void (*settleOwnConfig)(const Plan& outline, Gathering& found) = nullptr;
    /// Optional. Turns what the readers found into the strategy's keys.
    void (*settleOptions)(const Plan& outline, Gathering& found) = nullptr;
};

const StrategyConfig& strategyConfigOf(std::string_view kind);

/// For a strategy that has one stage, whatever its options.
template <int stage>
int alwaysStage(const EffectivePlan& /*plan*/) {
    return stage;
}

} // namespace headroom
