#include "core/base/error.h"
#include "core/configs/exporting/writers.h"
#include "core/plan/model/decoder.h"
#include "core/plan/strategy/megatron_options.h"

#include <algorithm>

namespace headroom {
namespace {

Json megatronModel(const Plan& plan) {
    const Decoder* decoder = decoderOf(*plan.model);
    if (decoder == nullptr)
        throw InputError(keys::model.text(),
                         "Megatron's GPT takes causal language models, and " + plan.model->family + " is not one");
    const DecoderSpec& spec = decoder->spec;
    const bool hasExperts = spec.experts.count > 0;
    const bool isLatent = spec.latent.keyValueRank > 0;
    const bool isGrouped = spec.keyValueHeads != spec.heads;
    const bool hasBias = spec.mlpBias || spec.attentionOutputBias;
    Json flags{
        {"num-layers", spec.layers},
        {"hidden-size", spec.width},
        {"ffn-hidden-size", spec.mlpWidth},
        {"num-attention-heads", spec.heads},
        {"group-query-attention", onlyIf(isGrouped, true)},
        {"num-query-groups", onlyIf(isGrouped, spec.keyValueHeads)},
        {"kv-channels", onlyIf(spec.headWidth * spec.heads != spec.width && !isLatent, spec.headWidth)},
        {"vocab-size", spec.vocabulary},
        {"max-position-embeddings", std::max(plan.training.sequenceLength, plan.model->longestSequence.value_or(0))},
        {"position-embedding-type", spec.positions == Positions::Learned ? "learned_absolute" : "rope"},
        {"rotary-base",
         onlyIf(spec.positions == Positions::Rotary, static_cast<std::int64_t>(std::min(spec.rotaryBase, 1e18)))},
        {"normalization", spec.norm == NormKind::Layer || spec.norm == NormKind::Fp32Layer ? "LayerNorm" : "RMSNorm"},
        {"swiglu", onlyIf(spec.gatedMlp, true)},
        {"disable-bias-linear", onlyIf(!hasBias, true)},
        {"add-qkv-bias", onlyIf(!hasBias && spec.queryKeyValueBias, true)},
        {"qk-layernorm", onlyIf(spec.queryKeyNorm, true)},
        {"untie-embeddings-and-output-weights", onlyIf(!spec.tiedEmbeddings, true)},
        {"attention-dropout", spec.attentionDropout},
        {"hidden-dropout", spec.residualDropout}};
    if (hasExperts) {
        flags.update(
            {{"num-experts", spec.experts.count},
             {"moe-router-topk", spec.experts.perToken},
             {"moe-ffn-hidden-size", spec.experts.width},
             {"moe-shared-expert-intermediate-size", onlyIf(spec.experts.sharedWidth > 0, spec.experts.sharedWidth)}});
        if (std::count(spec.experts.inLayer.begin(), spec.experts.inLayer.end(), false) > 0)
            flags["moe-layer-freq"] =
                Json(std::vector<int>(spec.experts.inLayer.begin(), spec.experts.inLayer.end())).dump();
    }
    if (isLatent)
        flags.update({{"multi-latent-attention", true},
                      {"q-lora-rank", onlyIf(spec.latent.queryRank > 0, spec.latent.queryRank)},
                      {"kv-lora-rank", spec.latent.keyValueRank},
                      {"qk-head-dim", spec.headWidth - spec.rotaryWidth},
                      {"qk-pos-emb-head-dim", spec.rotaryWidth},
                      {"v-head-dim", spec.latent.valueWidth}});
    return flags;
}

} // namespace

Json megatronSettings(const EffectivePlan& plan, const OwnFile& own) {
    const Training& training = plan.plan.training;
    const Parallelism& degrees = plan.plan.strategy->parallelism;
    const DType type = plan.plan.computeType();
    const int replicas = std::max(1, degrees.replicas(plan.plan.cluster.worldSize()) / degrees.context);
    const bool recomputesAll = training.checkpointing == Checkpointing::Full;
    const Json method = plan[keys::megatron::recomputesInBlock];
    Json flags = own.root == nullptr ? megatronModel(plan.plan) : Json::object();
    flags.update(
        {{"seq-length", training.sequenceLength},
         {"micro-batch-size", training.microBatch},
         {"global-batch-size",
          checkedProduct(checkedProduct(training.microBatch, training.gradientAccumulation), replicas)},
         {"bf16", onlyIf(type == DType::Bf16, true)},
         {"fp16", onlyIf(type == DType::Fp16, true)},
         {"grad-reduce-in-bf16",
          onlyIf(type == DType::Bf16 && plan.has(keys::megatron::gradientType, DType::Bf16), true)},
         {"accumulate-allreduce-grads-in-fp32",
          onlyIf(type == DType::Fp16 && plan.has(keys::megatron::gradientType, DType::Fp32), true)},
         {"tensor-model-parallel-size", degrees.tensor},
         {"sequence-parallel", onlyIf(degrees.splitsSequence, true)},
         {"pipeline-model-parallel-size", degrees.pipeline()},
         {"num-virtual-stages-per-pipeline-rank", onlyIf(degrees.virtualStages > 1, degrees.virtualStages)},
         {"decoder-first-pipeline-num-layers", plan[keys::parallel::firstStageLayers]},
         {"decoder-last-pipeline-num-layers", plan[keys::parallel::lastStageLayers]},
         {"context-parallel-size", onlyIf(degrees.context > 1, degrees.context)},
         {"cp-comm-type", onlyIf(degrees.allToAll, "a2a")},
         {"expert-model-parallel-size", onlyIf(degrees.expert > 1, degrees.expert)},
         {"use-distributed-optimizer", onlyIf(nearestZeroStage(plan) > 0, true)},
         {"make-vocab-size-divisible-by",
          onlyIf(!plan.has(keys::megatron::vocabularyStep, 128), plan[keys::megatron::vocabularyStep])},
         {"recompute-granularity", onlyIf(training.checkpointing != Checkpointing::None, plan[keys::checkpointing])},
         {"recompute-activations",
          onlyIf(own.at("recompute-activations") != nullptr && training.checkpointing == Checkpointing::Selective,
                 true)},
         {"recompute-method", onlyIf(recomputesAll, method.is_null() ? Json("uniform") : method)},
         {"recompute-num-layers", onlyIf(recomputesAll, plan.settings.countOf(keys::megatron::recomputedLayers, 1))},
         {"attention-backend", onlyIf(training.attention != AttentionKind::Sdpa,
                                      training.attention == AttentionKind::Flash ? "flash" : "unfused")},
         {"cross-entropy-loss-fusion", onlyIf(training.loss == LossKind::Fused, true)},
         {"eval-iters", onlyIf(!training.evaluation, 0)},
         {"save", onlyIf(training.save != SaveKind::None, "checkpoints")},
         {"save-interval", onlyIf(training.save != SaveKind::None && own.root == nullptr, 1000)}});
    return flags;
}

} // namespace headroom
