#pragma once

#include "core/plan/plan.h"

namespace headroom {

/// How a strategy lays the weights over ranks, to be drawn.
struct LayoutMap {
    struct Piece {
        std::string name;
        Bytes size; ///< in the weights' type, padding included
        Bytes padding;
    };
    struct Row {
        std::string name;
        std::vector<Piece> pieces;
    };

    std::string caption;
    std::vector<Row> rows; ///< of a large job, ranks at even steps from the first to the last
};

LayoutMap layoutMapOf(const Plan& plan);

} // namespace headroom
