#include "core/whatif/strategies/common_fixes.h"

namespace headroom::fixes {

std::optional<Fix> onlyIf(bool helps, Fix fix) {
    return helps ? std::optional(std::move(fix)) : std::nullopt;
}

Fix smallerBuffers(Edits edits) {
    return {"Use smaller communication buffers", "More and smaller messages overlap less with compute.",
            std::move(edits)};
}

Fix shardedFully(Edits edits) {
    return {"Shard the weights fully", costOfGathering, std::move(edits)};
}

Fix optimizerOnCpu(Edits edits) {
    return {"Offload the optimizer to the CPU",
            "The host holds and updates the optimizer's state, which can make a step several times slower.",
            std::move(edits)};
}

Fix weightsOnCpu(Edits edits) {
    return {"Offload the weights to the CPU", "Weights cross PCIe for every pass.", std::move(edits)};
}

Fix unpinned(Edits edits) {
    return {"Turn off pin_memory", "Copies to and from pageable memory are slower, and do not overlap with compute.",
            std::move(edits)};
}

std::vector<Fix> stagesBesides(int own, int highest, const PlanKey<int>& key) {
    std::vector<Fix> all;
    for (int stage = 1; stage <= highest; ++stage)
        if (stage != own)
            all.push_back({"Use ZeRO stage " + std::to_string(stage), "", {setting(key, stage)}});
    return all;
}

} // namespace headroom::fixes
