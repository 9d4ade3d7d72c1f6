#pragma once

#include "core/plan/plan.h"
#include "core/plan/strategy/colossalai_options.h"

namespace headroom {

/// How Gemini packs the trained parameters: whole and in order, into chunks that the ranks then slice equally.
/// Follows colossalai/zero/gemini/chunk/manager.py: ChunkManager.register_tensor.
struct ChunkLayout {
    struct Chunk {
        Elements size;
        Elements used;
        std::vector<ParameterId> parameters;
    };

    ChunkLayout(const Architecture& model, const GeminiOptions& options, int ranks);

    [[nodiscard]] Elements shareOf(const Chunk& chunk) const { return staysGathered ? chunk.size : chunk.size / ranks; }
    [[nodiscard]] Elements startOf(const Chunk& chunk, Rank rank) const {
        return staysGathered ? Elements() : shareOf(chunk) * indexOf(rank);
    }
    /// The elements of a rank's share that are not padding. Padding is at a chunk's end, so low ranks have the most.
    [[nodiscard]] Elements realPartOf(const Chunk& chunk, Rank rank) const;
    [[nodiscard]] Elements total() const;

    int ranks;
    Elements chunkSize;
    bool staysGathered = false; ///< a model below the least size has one chunk, which is never sharded
    std::vector<Chunk> chunks;
    std::vector<int> chunkOf;       ///< by parameter; negative for a frozen one
    std::vector<Elements> offsetOf; ///< by parameter
};

} // namespace headroom
