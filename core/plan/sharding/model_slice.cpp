#include "core/plan/sharding/model_slice.h"

#include "core/plan/model/decoder_layout.h"
#include "core/plan/model/megatron_modules.h"
#include "core/plan/strategy/megatron_options.h"
#include "core/plan/tuning.h"

#include <numeric>

namespace headroom {
namespace {

/// Megatron's GPT with the family's dimensions.
void useMegatronsCode(DecoderSpec& spec, const Plan& plan) {
    const auto& options = *plan.strategy->as<MegatronOptions>();
    useMegatronsModules(spec);
    spec.slice.fusedKernels = true;
    spec.slice.layersPerCheckpoint = options.layersPerCheckpoint;
    spec.slice.checkpointedLayers = options.recomputedLayers.value_or(INT32_MAX);
}

/// Tensor parallelism gives each rank a share of the heads and of each MLP's units.
/// Follows megatron/core/tensor_parallel/layers.py: ColumnParallelLinear, RowParallelLinear.
void divideLayer(LayerSpec& layer, int ranks) {
    for (std::int64_t* size : {&layer.mixer.heads, &layer.mixer.keyValueHeads, &layer.mlp.width})
        *size = ceilDiv(*size, ranks);
    if (layer.mlp.experts)
        for (std::int64_t* size : {&layer.mlp.experts->width, &layer.mlp.experts->sharedWidth})
            *size = ceilDiv(*size, ranks);
}

} // namespace

/// Follows megatron/core/transformer/transformer_block.py: get_num_layers_to_build.
Plan planOfStage(const Plan& plan, int stage) {
    const Parallelism& p = plan.strategy->parallelism;
    DecoderSpec spec = decoderOf(*plan.model)->spec;
    if (p.usesMegatron)
        useMegatronsCode(spec, plan);
    spec.vocabulary = roundUp(ceilDiv(spec.vocabulary, p.tensor), p.vocabularyStep);
    for (LayerSpec& layer : spec.layers)
        divideLayer(layer, p.tensor);

    ModelSlice& slice = spec.slice;
    slice.sequenceShares = p.splitsSequence ? p.tensor : 1;
    slice.context = p.context;
    slice.allToAll = p.allToAll;
    slice.experts = p.expert;
    slice.chunks = p.virtualStages;
    if (p.pipeline() > 1) {
        slice.firstLayer = std::accumulate(p.stageLayers.begin(), p.stageLayers.begin() + stage, 0);
        slice.hasEmbedding = stage == 0;
        slice.hasHead = stage + 1 == p.pipeline();
        spec.tiedEmbeddings = false; // each end keeps its own copy
        spec.layers.erase(spec.layers.begin(), spec.layers.begin() + slice.firstLayer);
        spec.layers.resize(p.stageLayers[stage]);
    }

    Plan local = plan;
    if (p.splitsModel()) {
        local.model = std::make_shared<Architecture>(layOutDecoder(plan.model->family, std::move(spec)));
    } else { // the weights are as they were, adapters and all
        auto model = std::make_shared<Architecture>(*plan.model);
        auto decoder = std::make_shared<Decoder>(*decoderOf(*plan.model));
        decoder->spec.slice = slice;
        model->topology = decoder;
        local.model = model;
    }
    local.training.sequenceLength /= p.context;
    if (local.training.evaluation)
        local.training.evaluation->sequenceLength = ceilDiv(local.training.evaluation->sequenceLength, p.context);
    if (p.usesMegatron && plan.training.attention == AttentionKind::Sdpa)
        local.training.attention = megatronFusesAttention(plan) ? AttentionKind::Flash : AttentionKind::Eager;
    local.cluster.nodes = p.replicas(plan.cluster.worldSize());
    local.cluster.gpus.resize(1);
    return local;
}

} // namespace headroom
