#include "core/plan/versions.h"

#include <iterator>

namespace headroom {
namespace {

// Every difference between releases that Headroom models, in the order of Behaviour. Each row names the file and the
// function that changed, and the two releases whose sources show the difference.
constexpr ReleaseChange changeTable[] = {
    {Behaviour::ReturnsFp32Logits,
     &Versions::transformers,
     {4, 46},
     "models/llama/modeling_llama.py, LlamaForCausalLM.forward: 4.45.2 calls float() on the logits that it returns, "
     "and 4.46.0 does not"},
    {Behaviour::EarlyFamiliesHaveOwnLoss,
     &Versions::transformers,
     {4, 48, 3},
     "models/gpt2/modeling_gpt2.py, GPT2LMHeadModel.forward: 4.48.2 takes the loss in the logits' type, and 4.48.3 "
     "calls loss_function. OPT, BLOOM, Falcon and GPT-BigCode changed with it"},
    {Behaviour::GptNeoxHasOwnLoss,
     &Versions::transformers,
     {4, 49},
     "models/gpt_neox/modeling_gpt_neox.py, GPTNeoXForCausalLM.forward: 4.48.3 takes the loss in the logits' type, and "
     "4.49.0 calls loss_function"},
    {Behaviour::LossShiftsLogits,
     &Versions::transformers,
     {4, 49},
     "loss/loss_utils.py, ForCausalLMLoss: 4.48.3 copies the logits without their last token, and 4.49.0 pads the "
     "labels instead"},
    {Behaviour::CacheUnderCheckpoints,
     &Versions::transformers,
     {4, 53},
     "models/gpt_bigcode/modeling_gpt_bigcode.py, GPTBigCodeModel.forward: 4.52.4 leaves use_cache on under "
     "checkpointing, and 4.53.0 turns it off"},
    {Behaviour::ExpertsAreLinearLayers,
     &Versions::transformers,
     {5, 0},
     "models/mixtral/modeling_mixtral.py, MixtralSparseMoeBlock.__init__: 4.57.6 has a list of MLPs, and 5.0.0 has "
     "MixtralExperts. Qwen3-MoE and DeepSeek changed with it; gpt-oss never had such a list"},
    {Behaviour::ReentrantCheckpoints,
     &Versions::transformers,
     {5, 0},
     "modeling_utils.py, PreTrainedModel.gradient_checkpointing_enable: use_reentrant defaults to True in 4.57.6, and "
     "to False in 5.0.0"},
    {Behaviour::ZeroGradKeepsTensors,
     &Versions::torch,
     {2, 0},
     "optim/optimizer.py, Optimizer.zero_grad: set_to_none defaults to False in 1.13.1, and to True in 2.0.0"},
    {Behaviour::OffloadUnpinnedByDefault,
     &Versions::deepspeed,
     {0, 19, 5},
     "runtime/zero/offload_config.py, DeepSpeedZeroOffloadParamConfig and DeepSpeedZeroOffloadOptimizerConfig: "
     "pin_memory defaults to False in 0.19.4, and to True in 0.19.5"},
    {Behaviour::Zero3MasterUnpinned,
     &Versions::deepspeed,
     {0, 20},
     "runtime/zero/stage3.py, _create_fp32_partitions: 0.19.9 leaves the offloaded fp32 weights unpinned, and 0.20.2, "
     "the next release on PyPI, pins them"},
};

constexpr bool hasEveryRowInOrder() {
    for (std::size_t row = 0; row < std::size(changeTable); ++row)
        if (changeTable[row].behaviour != static_cast<Behaviour>(row))
            return false;
    return std::size(changeTable) == static_cast<std::size_t>(Behaviour::Count);
}
static_assert(hasEveryRowInOrder());

} // namespace

bool Versions::has(Behaviour behaviour) const {
    const ReleaseChange& change = changeTable[static_cast<std::size_t>(behaviour)];
    const std::optional<Version>& chosen = this->*change.library;
    return chosen && *chosen < change.endedIn;
}

std::span<const ReleaseChange> releaseChanges() {
    return changeTable;
}

} // namespace headroom
