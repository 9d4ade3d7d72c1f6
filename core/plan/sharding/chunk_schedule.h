#pragma once

#include "core/plan/sharding/chunks.h"

#include <set>

namespace headroom {

/// When Gemini gathers each chunk, and when its static placement shards or offloads it again. Subclasses move them.
/// Follows colossalai/zero/gemini/gemini_hook.py: GeminiZeROHook.pre_op;
/// and colossalai/zero/gemini/placement_policy.py: StaticPlacementPolicy.
class ChunkSchedule {
public:
    explicit ChunkSchedule(const Plan& plan);
    virtual ~ChunkSchedule() = default;

protected:
    void beginPass(bool isWarmUp);
    /// Before and after a module uses its own parameters, in either direction.
    void acquire(ModuleId module);
    void release(ModuleId module);
    /// True once the whole of the parameter's chunk has its gradients. The chunk then counts as sharded.
    bool noteGradient(ParameterId parameter);
    void scatterAll();

    virtual void gather(int chunk) = 0;
    virtual void scatter(int chunk) = 0;
    virtual void moveToHost(int chunk) = 0;
    /// Makes room for `wanted`, which are not gathered yet, by evicting some of the idle chunks.
    virtual void evict(const std::vector<int>& wanted);
    virtual bool hasRoomToPrefetch(int /*chunk*/) { return true; }

    /// Gathered, and neither in use nor prefetched.
    [[nodiscard]] const std::set<int>& idleChunks() const { return idle_; }
    void shard(int chunk);
    /// The place in `order` of the chunk's next use.
    [[nodiscard]] std::size_t nextUseOf(int chunk) const;

    const GeminiOptions& gemini;
    const ChunkLayout layout;
    std::vector<bool> optimizerIsOnHost; ///< by chunk
    std::size_t operation = 0;           ///< in this pass
    bool warmingUp = true;

private:
    enum class State : std::uint8_t { Idle, InUse, HasGradient };

    void prefetch();
    /// Call it after any change to a chunk or to one of its parameters.
    void updateIdleness(int chunk);

    const Architecture& architecture_;
    double countedElements_ = 0; ///< the base of the fractions: Gemini counts a chunk once per tensor in it
    std::vector<State> states_;
    std::set<int> gathered_;
    std::set<int> prefetched_;
    std::set<int> idle_;
    Elements idleElements_;
    std::vector<std::vector<int>> order_;
    std::vector<std::vector<std::size_t>> usesOf_; ///< by chunk, its places in order_
};

} // namespace headroom
