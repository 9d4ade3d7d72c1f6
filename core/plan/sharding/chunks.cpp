#include "core/plan/sharding/chunks.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

/// The sizes of the trained tensors, without those more than three standard deviations above the mean.
/// Follows colossalai/zero/gemini/chunk/search_utils.py: _filter_exlarge_params.
std::vector<Elements> usualSizes(const Architecture& model) {
    std::vector<Elements> sizes;
    for (const ParameterId parameter : model.trainedParameters())
        sizes.push_back(model[parameter].elements());
    const auto count = static_cast<double>(sizes.size());
    const double mean = static_cast<double>(model.trainableCount().count()) / count;
    double variance = 0;
    for (const Elements size : sizes)
        variance += std::pow(static_cast<double>(size.count()) - mean, 2) / count;
    std::erase_if(sizes,
                  [&](Elements size) { return static_cast<double>(size.count()) > mean + 3 * std::sqrt(variance); });
    return sizes;
}

/// Finds the chunk size that wastes least. A larger size only wastes more until some tensor moves to another chunk, so
/// the search jumps to the next size at which one does.
/// Follows colossalai/zero/gemini/chunk/search_utils.py: search_chunk_configuration.
Elements searchChunkSize(const std::vector<Elements>& sizes, const GeminiOptions& options) {
    const Elements first =
        roundUp(std::max(options.smallestChunk, *std::max_element(sizes.begin(), sizes.end())), options.searchStep);
    const Elements last = first + options.searchRange;
    Elements best;
    Elements leastTotal(INT64_MAX);
    for (Elements candidate = first; candidate <= last;) {
        Elements total = candidate;
        Elements used;
        Elements nextChange = last + Elements(1);
        for (const Elements size : sizes) {
            if (used + size > candidate) {
                nextChange = std::min(nextChange, used + size);
                total += candidate;
                used = {};
            }
            used += size;
        }
        if (total < leastTotal) {
            leastTotal = total;
            best = candidate;
        }
        candidate = roundUp(nextChange, options.searchStep);
    }
    return best;
}

} // namespace

ChunkLayout::ChunkLayout(const Architecture& model, const GeminiOptions& options, int ranks)
    : ranks(ranks), staysGathered(model.trainableCount() < options.smallestChunk), chunkOf(model.parameters.size(), -1),
      offsetOf(chunkOf.size()) {
    chunkSize =
        staysGathered ? model.trainableCount() : roundUp(searchChunkSize(usualSizes(model), options), Elements(ranks));
    for (const ParameterId parameter : model.trainedParameters()) {
        const Elements size = model[parameter].elements();
        if (chunks.empty() || chunks.back().used + size > chunks.back().size)
            chunks.push_back({size > chunkSize ? roundUp(size, Elements(ranks)) : chunkSize});
        chunkOf[indexOf(parameter)] = static_cast<int>(chunks.size()) - 1;
        offsetOf[indexOf(parameter)] = chunks.back().used;
        chunks.back().used += size;
        chunks.back().parameters.push_back(parameter);
    }
}

Elements ChunkLayout::realPartOf(const Chunk& chunk, Rank rank) const {
    return std::clamp(chunk.used - startOf(chunk, rank), Elements(), shareOf(chunk));
}

Elements ChunkLayout::total() const {
    Elements sum;
    for (const Chunk& chunk : chunks)
        sum += chunk.size;
    return sum;
}

} // namespace headroom
