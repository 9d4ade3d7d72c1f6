#pragma once

#include "core/plan/model/architecture.h"

#include <vector>

namespace headroom {

/// One rank's elements of a flat group, which DeepSpeed pads so that every share starts on an even element.
Elements flatShareOf(Elements group, int ranks);

/// How ZeRO stages 1 and 2 lay the trained parameters end to end and cut the result into equal shares.
/// Follows deepspeed/runtime/zero/stage_1_and_2.py: get_data_parallel_partitions, _round_robin_reorder.
class FlatPartition {
public:
    /// The part of a parameter that falls in one rank's share.
    struct Slice {
        Rank owner;
        Elements elements;
    };

    FlatPartition(const Architecture& model, int ranks, bool roundRobin);

    [[nodiscard]] Elements share() const { return share_; }
    [[nodiscard]] Elements startOf(ParameterId parameter) const { return starts_[indexOf(parameter)]; }
    [[nodiscard]] std::vector<Slice> slicesOf(ParameterId parameter) const;
    [[nodiscard]] Elements ownedPart(ParameterId parameter, Rank rank) const;
    /// The summed size of all the parameters that overlap the rank's share, each counted in full.
    [[nodiscard]] Elements touchedBy(Rank rank) const { return touched_[indexOf(rank)]; }

private:
    const Architecture& model_;
    Elements share_;
    std::vector<Elements> starts_; ///< by parameter
    std::vector<Elements> touched_;
};

} // namespace headroom
