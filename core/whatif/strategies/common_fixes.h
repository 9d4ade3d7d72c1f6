#pragma once

#include "core/whatif/advice/edits.h"

namespace headroom::fixes {

inline constexpr const char* costOfGathering = "Weights are gathered for each pass, about half as much traffic again.";
inline constexpr const char* costOfReducingOften = "Gradients travel once for each micro-batch.";
inline constexpr const char* costAtStartUp = "Only start-up changes.";

std::optional<Fix> onlyIf(bool helps, Fix fix);

// Fixes that several strategies offer in the same words, each through its own keys.

Fix smallerBuffers(Edits edits);
Fix shardedFully(Edits edits);
Fix optimizerOnCpu(Edits edits);
Fix weightsOnCpu(Edits edits);
Fix unpinned(Edits edits);

/// Each ZeRO stage from 1 to `highest` but the plan's own.
std::vector<Fix> stagesBesides(int own, int highest, const PlanKey<int>& key);

/// Each of these sizes but the plan's own.
template <class Value>
std::vector<Fix> sizesBesides(double own, std::initializer_list<std::int64_t> sizes, const PlanKey<Value>& key) {
    std::vector<Fix> all;
    for (const std::int64_t size : sizes)
        if (static_cast<double>(size) != own)
            all.push_back({"Set " + std::string(key.name()) + " to " + std::to_string(size), "", {setting(key, size)}});
    return all;
}

} // namespace headroom::fixes
