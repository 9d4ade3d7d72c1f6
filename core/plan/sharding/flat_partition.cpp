#include "core/plan/sharding/flat_partition.h"

#include <algorithm>

namespace headroom {

Elements flatShareOf(Elements group, int ranks) {
    return roundUp(ceilDiv(group, ranks), Elements(2));
}

FlatPartition::FlatPartition(const Architecture& model, int ranks, bool roundRobin)
    : model_(model), share_(flatShareOf(model.trainableCount(), ranks)), starts_(model.parameters.size()),
      touched_(ranks) {
    const std::vector<ParameterId> trained = model.trainedParameters();
    const std::size_t stride = roundRobin ? ranks : 1;
    Elements next;
    for (std::size_t first = 0; first < stride; ++first) {
        for (std::size_t index = first; index < trained.size(); index += stride) {
            const ParameterId parameter = trained[index];
            starts_[indexOf(parameter)] = next;
            next += model[parameter].elements();
            for (const Slice& slice : slicesOf(parameter))
                touched_[indexOf(slice.owner)] += model[parameter].elements();
        }
    }
}

std::vector<FlatPartition::Slice> FlatPartition::slicesOf(ParameterId parameter) const {
    std::vector<Slice> slices;
    Elements start = starts_[indexOf(parameter)];
    const Elements end = start + model_[parameter].elements();
    while (start < end) {
        const std::int64_t owner = start.count() / share_.count();
        const Elements stop = std::min(end, share_ * (owner + 1));
        slices.push_back({static_cast<Rank>(owner), stop - start});
        start = stop;
    }
    return slices;
}

Elements FlatPartition::ownedPart(ParameterId parameter, Rank rank) const {
    const Elements start = starts_[indexOf(parameter)];
    const Elements from = std::max(start, share_ * indexOf(rank));
    const Elements to = std::min(start + model_[parameter].elements(), share_ * (indexOf(rank) + 1));
    return std::max(to - from, Elements());
}

} // namespace headroom
