#pragma once

#include "core/plan/plan.h"
#include "core/plan/strategy/apex_options.h"

namespace headroom {

/// How DistributedFusedAdam lays the trained parameters over buckets of one size. A tensor may span several.
/// Follows apex/contrib/optimizers/distributed_fused_adam.py: _init_param_state.
struct ApexBuckets {
    /// Throws InputError if there would be too many.
    ApexBuckets(const Architecture& model, const ApexOptions& options, int ranks);

    [[nodiscard]] Elements total() const { return size * std::ssize(filled); }
    [[nodiscard]] Elements padding() const;
    /// The part of one bucket's share that holds nothing, averaged over the ranks.
    [[nodiscard]] Elements paddingOfShare(std::size_t bucket) const {
        return (size - filled[bucket]) / (size.count() / share.count());
    }
    [[nodiscard]] std::size_t firstOf(ParameterId parameter) const {
        return startOf[indexOf(parameter)].count() / size.count();
    }
    [[nodiscard]] std::size_t lastOf(ParameterId parameter) const {
        return (endOf[indexOf(parameter)].count() - 1) / size.count();
    }

    Elements share;
    Elements size;
    std::vector<Elements> filled; ///< by bucket, up to the end of its last fragment
    std::vector<int> fragments;   ///< by bucket
    /// By parameter, counted through all the buckets.
    std::vector<Elements> startOf;
    std::vector<Elements> endOf;
};

} // namespace headroom
