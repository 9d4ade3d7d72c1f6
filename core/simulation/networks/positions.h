#pragma once

#include "core/plan/training.h"
#include "core/simulation/networks/network.h"

namespace headroom::sim {

struct RotaryTable {
    Tensor cos;
    Tensor sin;
};

/// The rotary module's [1, length, width] tables, in the type of the hidden states.
RotaryTable callRotary(ModuleId module, const Tensor& hidden, std::int64_t width);

/// x * cos + rotate_half(x) * sin, for x of [batch, heads, length, width].
Tensor rotate(const Tensor& x, const RotaryTable& table);

/// GPT-J's rotation of neighbouring pairs, for x of [batch, length, heads, width].
Tensor rotatePairs(const Tensor& x);

/// [batch × heads, 1, length].
Tensor makeAlibi(const Tensor& hidden, std::int64_t heads);

struct MaskRequest {
    AttentionKind attention = AttentionKind::Sdpa;
    std::int64_t window = 0; ///< zero: the whole past
    bool always = false;     ///< even where SDPA could do without
};

/// transformers' causal mask for a batch without padding. Undefined where the kernel needs none.
Tensor makeCausalMask(const Tensor& hidden, const MaskRequest& request);

} // namespace headroom::sim
