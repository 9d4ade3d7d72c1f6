#include "core/plan/sharding/chunk_schedule.h"

#include <algorithm>

namespace headroom {

ChunkSchedule::ChunkSchedule(const Plan& plan)
    : gemini(*plan.strategy->as<GeminiOptions>()), layout(*plan.model, gemini, plan.cluster.worldSize()),
      architecture_(*plan.model), states_(architecture_.parameters.size()), usesOf_(layout.chunks.size()) {
    for (const ChunkLayout::Chunk& chunk : layout.chunks)
        countedElements_ += static_cast<double>((chunk.size * std::ssize(chunk.parameters)).count());
    double offloaded = 0;
    for (const ChunkLayout::Chunk& chunk : layout.chunks) {
        optimizerIsOnHost.push_back(
            !layout.staysGathered &&
            (gemini.autoPlacement || offloaded < countedElements_ * gemini.offloadedOptimizerFraction));
        offloaded += static_cast<double>(chunk.size.count());
    }
}

void ChunkSchedule::beginPass(bool isWarmUp) {
    warmingUp = isWarmUp;
    operation = 0;
    if (!isWarmUp)
        return;
    order_.clear();
    usesOf_.assign(layout.chunks.size(), {});
}

void ChunkSchedule::acquire(ModuleId module) {
    std::vector<int> needed;
    for (const ParameterId parameter : architecture_[module].parameters) {
        if (const int chunk = layout.chunkOf[indexOf(parameter)];
            chunk >= 0 && states_[indexOf(parameter)] != State::HasGradient) {
            states_[indexOf(parameter)] = State::InUse;
            needed.push_back(chunk);
            prefetched_.erase(chunk);
        }
    }
    if (needed.empty())
        return;
    needed.erase(std::unique(needed.begin(), needed.end()), needed.end());
    for (const int chunk : needed) {
        updateIdleness(chunk);
        if (warmingUp)
            usesOf_[chunk].push_back(order_.size());
    }
    if (warmingUp)
        order_.push_back(needed);

    std::erase_if(needed, [&](int chunk) { return gathered_.contains(chunk); });
    evict(needed);
    for (const int chunk : needed) {
        gathered_.insert(chunk);
        gather(chunk);
    }
    if (!warmingUp)
        prefetch();
    ++operation;
}

void ChunkSchedule::prefetch() {
    for (std::size_t later = operation + 1; later < order_.size(); ++later) {
        for (const int chunk : order_[later]) {
            if (std::ssize(prefetched_) >= gemini.mostPrefetched || !hasRoomToPrefetch(chunk))
                return;
            if (gathered_.insert(chunk).second) {
                prefetched_.insert(chunk);
                gather(chunk);
            }
        }
    }
}

void ChunkSchedule::updateIdleness(int chunk) {
    const ChunkLayout::Chunk& packed = layout.chunks[chunk];
    const auto isIdle = [&](ParameterId parameter) { return states_[indexOf(parameter)] == State::Idle; };
    if (!layout.staysGathered && gathered_.contains(chunk) && !prefetched_.contains(chunk) &&
        std::all_of(packed.parameters.begin(), packed.parameters.end(), isIdle))
        idleElements_ += idle_.insert(chunk).second ? packed.size : Elements();
    else
        idleElements_ -= idle_.erase(chunk) > 0 ? packed.size : Elements();
}

void ChunkSchedule::release(ModuleId module) {
    for (const ParameterId parameter : architecture_[module].parameters) {
        if (State& state = states_[indexOf(parameter)]; state == State::InUse) {
            state = State::Idle;
            updateIdleness(layout.chunkOf[indexOf(parameter)]);
        }
    }
}

void ChunkSchedule::shard(int chunk) {
    if (gathered_.erase(chunk) == 0)
        return;
    updateIdleness(chunk);
    scatter(chunk);
}

void ChunkSchedule::evict(const std::vector<int>& /*wanted*/) {
    const bool offloads = gemini.shardedFraction == 1 && gemini.offloadedOptimizerFraction == 1;
    const auto holdsMoreThan = [&](double share) {
        return static_cast<double>(idleElements_.count()) > countedElements_ * share;
    };
    while (holdsMoreThan(1 - gemini.shardedFraction)) {
        const int chunk = *idle_.begin();
        const bool leavesGpu = offloads && holdsMoreThan(1 - gemini.offloadedParameterFraction);
        shard(chunk);
        if (leavesGpu)
            moveToHost(chunk);
    }
}

bool ChunkSchedule::noteGradient(ParameterId parameter) {
    states_[indexOf(parameter)] = State::HasGradient;
    const int chunk = layout.chunkOf[indexOf(parameter)];
    const auto& parameters = layout.chunks[chunk].parameters;
    updateIdleness(chunk);
    if (std::any_of(parameters.begin(), parameters.end(),
                    [&](ParameterId each) { return states_[indexOf(each)] != State::HasGradient; }))
        return false;
    for (const ParameterId each : parameters)
        states_[indexOf(each)] = State::Idle;
    gathered_.erase(chunk);
    return true;
}

void ChunkSchedule::scatterAll() {
    prefetched_.clear();
    while (!gathered_.empty())
        shard(*gathered_.begin());
}

std::size_t ChunkSchedule::nextUseOf(int chunk) const {
    const auto next = std::upper_bound(usesOf_[chunk].begin(), usesOf_[chunk].end(), operation);
    return next != usesOf_[chunk].end() ? *next : std::max(order_.size(), operation + 1);
}

} // namespace headroom
