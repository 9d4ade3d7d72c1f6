#pragma once

#include "core/plan/model/decoder.h"
#include "core/simulation/networks/positions.h"

namespace headroom::sim {

/// What the model hands to each block beside the hidden states.
struct AttentionContext {
    Tensor mask;
    RotaryTable rotary;
    Tensor alibi;
    Tensor positions;
};

struct AttentionResult {
    Tensor output;
    Tensor weights; ///< eager attention returns its probabilities, and callers keep them for a while
};

/// The attention module of one block, in each dialect.
class DecoderAttention {
public:
    DecoderAttention(const DecoderSpec& spec, AttentionKind kind, const BlockModules& modules)
        : spec_(spec), kind_(kind), modules_(modules) {}

    [[nodiscard]] AttentionResult call(const Tensor& x, const AttentionContext& context) const;

private:
    struct Heads {
        Tensor query;
        Tensor key;
        Tensor value;
    };

    [[nodiscard]] AttentionResult run(const Tensor& x, const AttentionContext& context) const;
    [[nodiscard]] AttentionResult runGptJ(const Tensor& x, const Tensor& mask) const;
    [[nodiscard]] AttentionResult runBloom(const Tensor& x, const AttentionContext& context) const;
    [[nodiscard]] AttentionResult runFalcon(const Tensor& x, const AttentionContext& context) const;

    [[nodiscard]] AttentionResult runLatent(const Tensor& x, const AttentionContext& context) const;
    [[nodiscard]] AttentionResult runFused(const Tensor& x, const Tensor& mask) const;

    [[nodiscard]] Heads projectSeparately(const Tensor& x) const;
    [[nodiscard]] Heads splitFused(const Tensor& fused) const;
    [[nodiscard]] Heads splitInterleaved(const Tensor& fused) const;
    [[nodiscard]] Heads splitFalcon(const Tensor& fused) const;
    [[nodiscard]] Tensor asHeads(const Tensor& x) const;
    [[nodiscard]] Tensor projectOut(Tensor& perHead) const;

    [[nodiscard]] AttentionResult attend(const Heads& heads, const Tensor& mask) const;
    [[nodiscard]] AttentionResult attendLocally(const Heads& heads, const Tensor& mask) const;
    [[nodiscard]] AttentionResult attendEagerly(const Heads& heads, const Tensor& mask) const;

    const DecoderSpec& spec_;
    AttentionKind kind_;
    const BlockModules& modules_;
};

} // namespace headroom::sim
