#pragma once

#include "core/plan/keys/key_value.h"
#include "core/plan/plan.h"

namespace headroom {

/// A parallel layout, as the keys that FSDP2 and Megatron share.
struct LayoutKeys {
    std::vector<KeyValue> values; ///< every such key, with null for those at their default
    std::string text;

    /// Whether it sets no key.
    [[nodiscard]] bool isPlain() const;
    /// The change to this layout from another of the same strategy.
    [[nodiscard]] Fix fix() const;
};

/// "tensor 2 × pipeline 4, interleaved".
std::string layoutText(const Parallelism& degrees);

/// The layouts worth trying on the plan's cluster.
std::vector<LayoutKeys> parallelLayouts(const Plan& plan, bool forMegatron, bool withPipelines);

/// Megatron trains its own GPT. That is the same model only if the family has no feature that it lacks.
bool convertsToMegatron(const Architecture& model);

} // namespace headroom
