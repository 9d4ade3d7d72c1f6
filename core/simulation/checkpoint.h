#pragma once

#include "core/simulation/engine.h"
#include "core/simulation/tape.h"

namespace headroom::sim {

/// torch.utils.checkpoint: runs `body(inputs)` keeping only the inputs, and runs it again during the backward pass.
/// A selective one also keeps the results of attention and of every other linear layer.
/// `body` is copied, so it must capture nothing by reference that dies before then.
/// Follows torch/utils/checkpoint.py: checkpoint, _checkpoint_hook, _recomputation_hook,
/// create_selective_checkpoint_contexts.
template <std::size_t Count, class Body>
auto checkpoint(Engine& engine, const std::array<Tensor, Count>& inputs, const Body& body, bool selective = false) {
    if (engine.tape == nullptr)
        return body(inputs);
    for (const Tensor& input : inputs)
        labelAsActivation(input.storage());
    Tape& tape = *engine.tape;
    tape.beginCheckpoint(selective);
    auto outputs = body(inputs);
    std::array<Tensor, Count> kept = inputs;
    kept[0] = kept[0].in(engine.offloaded(kept[0].storage()));
    tape.endCheckpoint([&engine, kept, body] {
        std::array<Tensor, Count> again = kept;
        again[0] = again[0].in(engine.restored(again[0].storage()));
        body(again);
    });
    return outputs;
}

} // namespace headroom::sim
