#pragma once

#include "core/prediction/predict_trace.h"

/// Clusters and ledgers small enough to work out by hand.
namespace headroom::test {

/// Cards with no context, so that their capacity is the allocator's limit.
inline Cluster bareCards(Bytes capacity, int gpusPerNode = 1, int nodes = 1) {
    return {nodes, std::vector(gpusPerNode, Gpu{.name = "Card", .capacity = capacity, .context = Bytes()})};
}

inline Prediction predictOn(const Cluster& hardware, std::vector<ProcessTrace> processes) {
    return predictFrom({.processes = std::move(processes), .hardware = hardware});
}

inline AllocationId take(Ledger& ledger, Bytes bytes, Category category = Category::Temporaries, Place place = {}) {
    return ledger.allocate({.bytes = bytes, .name = "tensor", .category = category, .place = place});
}

inline void touch(Ledger& ledger, Bytes bytes, Category category = Category::Temporaries, Place place = {}) {
    ledger.free(take(ledger, bytes, category, place));
}

inline ProcessTrace runOf(const Ledger& ledger, int firstRank = 0, int count = 1) {
    ProcessTrace run{.ledger = std::make_shared<Ledger>(ledger)};
    for (int rank = firstRank; rank < firstRank + count; ++rank)
        run.ranks.push_back(static_cast<Rank>(rank));
    return run;
}

inline Breakdown sumOfRows(const std::vector<LiveAllocation>& rows) {
    Breakdown sum;
    for (const LiveAllocation& row : rows)
        sum[row.category] += row.bytes;
    return sum;
}

} // namespace headroom::test
