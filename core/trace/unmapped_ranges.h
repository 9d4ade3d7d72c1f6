#pragma once

#include "core/trace/block_pool.h"

#include <map>

namespace headroom {

/// The unmapped blocks of one pool's expandable segments, each with an upper bound on the room that it could give.
///
/// PyTorch walks all of them for each request. A model that runs short leaves a few in every layer, so that walk would
/// make a prediction quadratic in the layers. The bounds let a search skip those already found to be too small.
class UnmappedRanges {
public:
    static constexpr Bytes unknownRoom{INT64_MAX};

    /// Adds the block, or changes its bound. False if it had that bound already.
    bool set(std::int64_t address, BlockId block, Bytes mostRoom) {
        if (const auto known = bounds_.find(address); known != bounds_.end() && known->second == mostRoom)
            return false;
        erase(address);
        bounds_[address] = mostRoom;
        byBound_[mostRoom][address] = block;
        return true;
    }

    void erase(std::int64_t address) {
        const auto known = bounds_.extract(address);
        if (known.empty())
            return;
        const auto group = byBound_.find(known.mapped());
        group->second.erase(address);
        if (group->second.empty())
            byBound_.erase(group);
    }

    /// The block with the lowest address among those that may have this much room; None if there is none.
    [[nodiscard]] BlockId firstThatMayHold(Bytes size) const {
        std::pair lowest{INT64_MAX, BlockId::None};
        for (auto group = byBound_.lower_bound(size); group != byBound_.end(); ++group)
            if (group->second.begin()->first < lowest.first)
                lowest = *group->second.begin();
        return lowest.second;
    }

private:
    std::map<std::int64_t, Bytes> bounds_; ///< by address
    std::map<Bytes, std::map<std::int64_t, BlockId>> byBound_;
};

} // namespace headroom
