#include "core/simulation/networks/decoder_block.h"

#include "core/simulation/networks/expert_mlp.h"
#include "core/simulation/networks/layers.h"
#include "core/simulation/ops/elementwise.h"
#include "core/simulation/ops/views.h"

namespace headroom::sim {
namespace {

/// These apply residual dropout inside their attention and MLP modules.
bool dropsInsideBranches(Dialect dialect) {
    return dialect == Dialect::Gpt2 || dialect == Dialect::GptJ;
}

bool returnsAttentionWeights(Dialect dialect) {
    return dialect == Dialect::GptJ || dialect == Dialect::Bloom || dialect == Dialect::Falcon;
}

} // namespace

AttentionResult DecoderBlock::call(Inputs inputs) const {
    ModuleCall call(inputs[0].engine(), modules_.block, inputs);
    const AttentionContext context{inputs[1], {inputs[2], inputs[3]}, inputs[4]};
    AttentionResult result =
        spec_.parallelBranches ? runInParallel(inputs[0], context) : runInSequence(inputs[0], context);
    if (!returnsAttentionWeights(spec_.dialect))
        result.weights.reset();
    call.finish({&result.output, 1});
    return result;
}

Tensor DecoderBlock::norm(ModuleId module, const Tensor& x) const {
    return callNorm(module, x, spec_.norm);
}

Tensor DecoderBlock::addBranch(const Tensor& residual, const Tensor& branch, double dropoutRate) const {
    if (spec_.scalesResidualsAndLogits)
        return add(residual, scale(branch));
    return add(residual, dropout(branch, dropsInsideBranches(spec_.dialect) ? 0 : dropoutRate));
}

AttentionResult DecoderBlock::runInSequence(const Tensor& x, const AttentionContext& context) const {
    const bool normsFirst = spec_.normsBeforeBranches;
    const bool isFalcon = spec_.dialect == Dialect::Falcon;

    Tensor hidden = normsFirst ? norm(modules_.attentionNorm, x) : x;
    const Tensor stillNamed = isFalcon ? hidden : Tensor();
    AttentionResult attended = attention_.call(hidden, context);
    Tensor residual = spec_.residualFromNorm ? hidden : x;
    hidden.reset();
    attended.output = norm(modules_.attentionOutputNorm, attended.output);
    residual = addBranch(residual, attended.output, isFalcon ? spec_.attentionDropout : spec_.residualDropout);
    if (spec_.dialect != Dialect::Gpt2 && !isFalcon) // those two still name the branch's output
        attended.output.reset();
    if (!normsFirst)
        residual = norm(modules_.attentionNorm, residual);

    hidden = normsFirst ? norm(modules_.mlpNorm, residual) : residual;
    if (spec_.residualFromNorm)
        residual = hidden;
    hidden = callMlp(hidden);
    hidden = norm(modules_.mlpOutputNorm, hidden);
    hidden = addBranch(residual, hidden, spec_.residualDropout);
    return {normsFirst ? hidden : norm(modules_.mlpNorm, hidden), attended.weights};
}

AttentionResult DecoderBlock::runInParallel(const Tensor& x, const AttentionContext& context) const {
    Tensor attentionInput = norm(modules_.attentionNorm, x);
    if (spec_.dialect == Dialect::Falcon) {
        const Tensor mlpInput = spec_.sharedBranchNorm ? attentionInput : norm(modules_.mlpNorm, x);
        const AttentionResult attended = attention_.call(attentionInput, context);
        const Tensor both = addInPlace(callMlp(mlpInput), attended.output);
        return {addBranch(x, both, spec_.residualDropout), attended.weights};
    }
    const double rate = dropsInsideBranches(spec_.dialect) ? 0 : spec_.residualDropout;
    AttentionResult attended = attention_.call(attentionInput, context);
    if (!spec_.sharedBranchNorm)
        attentionInput.reset();
    attended.output = dropout(attended.output, rate);
    Tensor transformed = callMlp(spec_.sharedBranchNorm ? attentionInput : norm(modules_.mlpNorm, x));
    transformed = dropout(transformed, rate);
    return {add(add(attended.output, transformed), x), attended.weights};
}

Tensor DecoderBlock::callMlp(const Tensor& x) const {
    if (modules_.mlp == ModuleId::None)
        return runMlp(x);
    ModuleCall call(modules_.mlp, x);
    const ModelSlice& slice = spec_.slice;
    if (modules_.experts == ModuleId::None)
        return call.finish(runMlp(call.input()));
    const Tensor routed =
        scatterTokens(runExperts(spec_, x.engine().settings(), modules_, gatherTokens(call.input(), slice)), slice);
    return call.finish(modules_.down != ModuleId::None ? add(routed, runMlp(call.input())) : routed);
}

Tensor DecoderBlock::runMlp(const Tensor& x) const {
    const ModelSlice& slice = spec_.slice;
    Tensor hidden;
    if (modules_.fusedGateUp != ModuleId::None) {
        const Tensor both = callColumnLinear(modules_.fusedGateUp, x, slice);
        const auto halves = slice.fusedKernels ? std::array<Tensor, 3>() : chunk(both, 2);
        hidden = slice.fusedKernels ? fusedGate(both) : multiply(halves[1], activate(halves[0], spec_.activation));
        return scatterTokens(callLinear(modules_.down, hidden), slice);
    }
    if (spec_.gatedMlp) {
        const Tensor input = gatherTokens(x, slice);
        hidden = activate(callLinear(modules_.gate, input), spec_.activation);
        hidden = multiply(hidden, callLinear(modules_.up, input));
    } else {
        hidden = activate(callColumnLinear(modules_.up, x, slice), spec_.activation);
    }
    hidden = callLinear(modules_.down, hidden);
    hidden = scatterTokens(hidden, slice);
    return dropout(hidden, dropsInsideBranches(spec_.dialect) ? spec_.residualDropout : 0);
}

} // namespace headroom::sim
