#include "core/simulation/networks/causal_loss.h"

#include "core/plan/strategy/megatron_options.h"
#include "core/simulation/checkpoint.h"
#include "core/simulation/networks/layers.h"
#include "core/simulation/ops/elementwise.h"
#include "core/simulation/ops/indexing.h"
#include "core/simulation/ops/normalization.h"
#include "core/simulation/ops/products.h"
#include "core/simulation/ops/views.h"

#include <bit>

namespace headroom::sim {
namespace {

/// Follows transformers/models/gemma2/modeling_gemma2.py: Gemma2ForCausalLM.forward.
Tensor callHead(const Decoder& decoder, const Tensor& hidden) {
    const DecoderSpec& spec = decoder.spec;
    Tensor logits = callColumnLinear(decoder.head, hidden, spec.slice);
    if (spec.scalesLogits || spec.capsLogits)
        logits = scale(logits);
    if (spec.capsLogits) {
        logits = mapSavingResult("capped logits", logits);
        logits = scale(logits);
    }
    return logits;
}

Tensor asTokenRows(const Tensor& x) {
    return reshape(x, {x.elements().count() / x.size(-1), x.size(-1)});
}

Tensor withoutLastToken(const Tensor& logits) {
    return contiguous(slice(logits, 1, std::max<std::int64_t>(logits.size(1) - 1, 1)));
}

/// Cross-entropy of each token's logits against the next token, in fp32. core/plan/versions.cpp says how old releases
/// differ.
/// Follows transformers/loss/loss_utils.py: ForCausalLMLoss.
Tensor plainLoss(const Plan& plan, const BodyCode& code, Tensor& logits, const Tensor& labels) {
    if (code.ownLoss && plan.versions.has(*code.ownLoss))
        return crossEntropy(asTokenRows(withoutLastToken(logits)), withoutLastToken(labels));
    const Tensor widened = cast(logits, DType::Fp32);
    if (plan.versions.has(Behaviour::ReturnsFp32Logits))
        logits = widened;
    const Tensor scores = plan.versions.has(Behaviour::LossShiftsLogits) ? withoutLastToken(widened) : widened;
    const Tensor padded =
        logits.engine().make("padded labels", labels.shape().with(1, labels.size(1) + 1), DType::Int64);
    return crossEntropy(asTokenRows(scores), contiguous(slice(padded, 1, labels.size(1))));
}

/// Megatron's loss saves an fp32 softmax or, with Transformer Engine's fusion, only the logits. The backward pass turns
/// that tensor into the gradient in place. With the `native` fusion, torch.compile makes the in-place steps allocate:
/// that is inferred from published peaks, not read.
/// Follows megatron/core/tensor_parallel/cross_entropy.py: _VocabParallelCrossEntropy;
/// and megatron/core/fusions/fused_cross_entropy.py: fused_vocab_parallel_cross_entropy.
Tensor vocabularyParallelLoss(const Plan& plan, const Tensor& logits) {
    const bool isFused = plan.training.loss == LossKind::Fused;
    const bool isCompiled = isFused && plan.strategy->as<MegatronOptions>()->compilesLoss;
    const Tensor widened = isFused && !isCompiled ? logits : cast(logits, DType::Fp32);
    const Tensor scores = isCompiled ? mapLinearly("exponentials", widened) : widened;
    Recorder recorder({&scores}, [](Backward& call) { call.give(0, call.saved(0)); });
    recorder.save(scores);
    return recorder.output(logits.engine().make("loss", Shape(), DType::Fp32));
}

/// Runs the head and the loss on one chunk of tokens at a time, each under a checkpoint. This is the general technique,
/// and follows no one library.
Tensor chunkedLoss(const Tensor& hidden, const Tensor& weight, const Tensor& labels, std::int64_t chunks) {
    constexpr std::int64_t mostSimulated = 3; // later chunks would allocate just as the third does
    const Tensor rows = asTokenRows(hidden);
    Tensor loss;
    for (std::int64_t index = 0; index < std::min(chunks, mostSimulated); ++index) {
        const Tensor part = checkpoint(rows.engine(), std::array{slice(rows, 0, ceilDiv(rows.size(0), chunks)), labels},
                                       [weight](const std::array<Tensor, 2>& kept) {
                                           return crossEntropy(cast(linear(kept[0], weight, {}), DType::Fp32), kept[1]);
                                       });
        loss = loss ? add(loss, part) : part;
    }
    return loss;
}

/// Liger's fused linear cross-entropy, which works out both gradients in the forward pass, a chunk of tokens at a time.
/// Follows liger_kernel/ops/fused_linear_cross_entropy.py: fused_linear_cross_entropy_forward.
Tensor ligerLoss(const Tensor& hidden, const Tensor& weight) {
    Engine& engine = hidden.engine();
    Recorder recorder({&hidden, &weight}, [](Backward& call) {
        for (const int input : {0, 1})
            if (call.needs(input))
                call.give(input, call.saved(input));
    });
    const bool trainsHead = engine.tape != nullptr && weight.requiresGradient();
    recorder.save(resultLike("gradient of the hidden states", hidden));
    recorder.save(trainsHead ? engine.make("gradient of the head", weight.shape(), weight.type()) : Tensor());
    const std::int64_t tokens = hidden.elements().count() / hidden.size(-1);
    const auto chunk = static_cast<std::int64_t>(
        std::bit_ceil(static_cast<std::uint64_t>(ceilDiv(tokens, ceilDiv(weight.size(0), weight.size(1))))));
    const Tensor logits = engine.make("logits of one chunk", {std::min(chunk, tokens), weight.size(0)},
                                      engine.autocast.value_or(hidden.type()));
    engine.useCublas();
    if (trainsHead)
        cast(engine.make("one chunk's gradient of the head", weight.shape(), logits.type()), DType::Fp32);
    return recorder.output(engine.make("loss", Shape(), DType::Fp32));
}

} // namespace

NetworkOutput headAndLoss(const Plan& plan, const Decoder& decoder, const Tensor& hidden, const Tensor& labels) {
    Engine& engine = hidden.engine();
    const Training& training = plan.training;
    const ModelSlice& slice = decoder.spec.slice;
    const Scoped category(engine.site.category, Category::Logits);
    const Scoped module(engine.site.module, decoder.head);
    if (training.loss != LossKind::Plain && !slice.fusedKernels &&
        (engine.training || training.loss == LossKind::Chunked)) {
        ModuleCall call(decoder.head, gatherTokens(hidden, slice));
        const Tensor weight = weightOf(engine, decoder.head);
        return {call.finish(training.loss == LossKind::Fused
                                ? ligerLoss(call.input(), weight)
                                : chunkedLoss(call.input(), weight, labels, training.lossChunks))};
    }
    NetworkOutput output{{}, callHead(decoder, hidden)};
    if (slice.fusedKernels)
        output.loss = vocabularyParallelLoss(plan, output.logits);
    else if (training.preference)
        output.loss = crossEntropy(asTokenRows(withoutLastToken(autocastUp(output.logits))), labels);
    else
        output.loss = plainLoss(plan, decoder.spec.code, output.logits, labels);
    return output;
}

} // namespace headroom::sim
