#include "core/whatif/layout_map.h"

#include "core/plan/strategy/deepspeed_options.h"
#include "core/plan/strategy/device_map_options.h"
#include "core/plan/strategy/pytorch_options.h"
#include "core/plan/sharding/apex_buckets.h"
#include "core/plan/sharding/chunks.h"
#include "core/plan/sharding/flat_partition.h"
#include "core/plan/sharding/groups.h"
#include "core/plan/sharding/model_slice.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace headroom {
namespace {

/// Something that the ranks cut into equal shares, with what is real at its start.
struct Cut {
    std::string name;
    Elements share;
    Elements used;
};

std::vector<LayoutMap::Row> rowsOfCuts(const Plan& plan, const std::vector<Cut>& cuts, int ranks) {
    const int shown = std::min(ranks, 16);
    std::vector<LayoutMap::Row> rows;
    for (std::int64_t index = 0; index < shown; ++index) {
        const std::int64_t rank = index * (ranks - 1) / std::max(shown - 1, 1);
        rows.push_back({ranks == 1 && plan.cluster.worldSize() > 1 ? "Each rank" : fmt::format("Rank {}", rank)});
        for (const Cut& cut : cuts)
            rows.back().pieces.push_back(
                {cut.name, bytesOf(cut.share, plan.training.weights),
                 bytesOf(cut.share - std::clamp(cut.used - cut.share * rank, Elements(), cut.share),
                         plan.training.weights)});
    }
    return rows;
}

LayoutMap::Piece pieceOf(const Plan& plan, ModuleId unit) {
    Bytes size;
    for (const ParameterId parameter : plan.model->parametersUnder(unit))
        if ((*plan.model)[parameter].module == unit || (*plan.model)[unit].parameters.empty())
            size += bytesOf((*plan.model)[parameter].elements(), storedTypeOf(plan, parameter));
    return {plan.model->pathOf(unit), size};
}

LayoutMap layersByDevice(const Plan& plan, const Placement& placement) {
    const int gpus = plan.cluster.gpusPerNode();
    std::map<int, LayoutMap::Row> rows;
    for (int gpu = 0; gpu < gpus; ++gpu)
        rows[gpu].name = fmt::format("GPU {}", gpu);
    for (const ModuleId unit : mappedUnits(*plan.model)) {
        const MapDevice device = deviceOf(*plan.model, placement, unit);
        LayoutMap::Row& row = rows[isGpu(device) ? indexOf(device) : gpus - indexOf(device)];
        row.name = isGpu(device) ? row.name : device == MapDevice::Cpu ? "CPU" : "Disk";
        row.pieces.push_back(pieceOf(plan, unit));
    }
    LayoutMap map{"Layers on each device"};
    for (auto& entry : rows)
        map.rows.push_back(std::move(entry.second));
    return map;
}

LayoutMap layersByStage(const Plan& plan) {
    LayoutMap map{"Layers on one rank of each pipeline stage"};
    for (int stage = 0; stage < plan.strategy->parallelism.pipeline(); ++stage) {
        const Plan slice = planOfStage(plan, stage);
        map.rows.push_back({fmt::format("Stage {}", stage)});
        for (const ModuleId unit : mappedUnits(*slice.model))
            map.rows.back().pieces.push_back(pieceOf(slice, unit));
    }
    return map;
}

/// Each tensor is padded on its own, so a layer's padding all falls to its last ranks.
std::vector<Cut> cutsOfLayers(const Architecture& model, int ranks) {
    const FsdpUnits units(model);
    std::vector<Cut> cuts;
    for (std::size_t unit = 0; unit < units.modules.size(); ++unit) {
        cuts.push_back(
            {units.modules[unit] == ModuleId::Root ? "outside the layers" : model.pathOf(units.modules[unit])});
        for (const ParameterId parameter : units.parameters[unit]) {
            cuts.back().share += ceilDiv(model[parameter].elements(), ranks);
            cuts.back().used += model[parameter].elements();
        }
    }
    return cuts;
}

} // namespace

LayoutMap layoutMapOf(const Plan& plan) {
    const StrategyOptions& strategy = *plan.strategy;
    const int world = plan.cluster.worldSize();
    if (const auto* map = strategy.as<DeviceMapOptions>())
        return layersByDevice(plan, map->placement);
    if (strategy.parallelism.splitsModel())
        return layersByStage(plan);
    std::vector<Cut> cuts;
    if (const auto* gemini = strategy.as<GeminiOptions>()) {
        const ChunkLayout layout(*plan.model, *gemini, world);
        for (const ChunkLayout::Chunk& chunk : layout.chunks)
            cuts.push_back({fmt::format("chunk {}, from {}", cuts.size(), plan.model->pathOf(chunk.parameters.front())),
                            layout.shareOf(chunk), chunk.used});
        return {"Shards of Gemini's chunks", rowsOfCuts(plan, cuts, layout.staysGathered ? 1 : world)};
    }
    if (const auto* apex = strategy.as<ApexOptions>()) {
        const ApexBuckets layout(*plan.model, *apex, world);
        for (const Elements filled : layout.filled)
            cuts.push_back({fmt::format("bucket {}", cuts.size()), layout.share, filled});
        return {"Shards of Apex's buckets", rowsOfCuts(plan, cuts, world)};
    }
    if (const auto* zero = strategy.as<DeepSpeedOptions>(); zero != nullptr && zero->stage > 0 && zero->stage < 3)
        return {
            "The share of the flat weights that each rank updates",
            rowsOfCuts(plan,
                       {{"flat share", flatShareOf(plan.model->trainableCount(), world), plan.model->trainableCount()}},
                       world)};
    if (strategy.as<LowLevelZeroOptions>() != nullptr)
        return {"The share of each layer that each rank updates",
                rowsOfCuts(plan, cutsOfLayers(*plan.model, world), world)};
    const auto* fsdp = strategy.as<FsdpOptions>();
    const auto* fsdp1 = strategy.as<Fsdp1Options>();
    const bool isWhole =
        !strategy.shardsWeights() || (fsdp1 != nullptr && fsdp1->sharding == ShardingStrategy::NoShard);
    const int sharers = isWhole ? 1 : fsdp != nullptr ? fsdp->shardSize : world;
    return {isWhole ? "Whole layers" : "Shards of each layer",
            rowsOfCuts(plan, cutsOfLayers(*plan.model, sharers), sharers)};
}

} // namespace headroom
