#pragma once

#include "core/plan/keys/plan_key.h"

#include <compare>
#include <vector>

namespace headroom {

/// How the ranks divide the model and the sequence. Ranks count through tensor, context, data and pipeline, in that
/// order.
struct Parallelism {
    int tensor = 1;
    int context = 1;
    int expert = 1;
    int virtualStages = 1;
    std::vector<int> stageLayers; ///< empty without a pipeline
    bool splitsSequence = false;
    bool allToAll = false;     ///< otherwise keys and values go round a ring
    bool usesMegatron = false; ///< its own GPT, with Transformer Engine's kernels, stands in for the family's code
    int vocabularyStep = 1;

    [[nodiscard]] int pipeline() const { return stageLayers.empty() ? 1 : static_cast<int>(stageLayers.size()); }
    [[nodiscard]] bool splitsModel() const { return usesMegatron || tensor > 1 || expert > 1 || pipeline() > 1; }
    /// The ranks that hold the same part of the model.
    [[nodiscard]] int replicas(int worldSize) const { return worldSize / tensor / pipeline(); }

    friend auto operator<=>(const Parallelism&, const Parallelism&) = default;
};

namespace keys::parallel {

inline constexpr PlanKey<std::int64_t> tensor{"strategy.tensor_parallel"};
inline constexpr PlanKey<bool> splitsSequence{"strategy.sequence_parallel"};
inline constexpr PlanKey<std::int64_t> pipeline{"strategy.pipeline_parallel"};
inline constexpr PlanKey<std::int64_t> virtualStages{"strategy.virtual_stages"};
inline constexpr PlanKey<std::int64_t> firstStageLayers{"strategy.first_stage_layers"};
inline constexpr PlanKey<std::int64_t> lastStageLayers{"strategy.last_stage_layers"};
inline constexpr PlanKey<std::int64_t> context{"strategy.context_parallel"};
inline constexpr PlanKey<std::int64_t> expert{"strategy.expert_parallel"};
inline constexpr Choice<bool> allToAllChoices[] = {{"p2p", "Ring", false}, {"a2a", "All-to-all", true}};
inline constexpr PlanKey<bool> allToAll{"strategy.context_parallel_comm", allToAllChoices};

} // namespace keys::parallel

} // namespace headroom
