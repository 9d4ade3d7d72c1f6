#pragma once

#include "core/plan/plan.h"
#include "core/plan/plan_document.h"
#include "core/prediction/prediction.h"

#include <functional>

namespace headroom {

/// Asked between simulations; true ends long work early, with a partial answer.
using Cancelled = std::function<bool()>;

/// A plan with its prediction.
struct Trial {
    /// Throws InputError.
    static Trial of(const PlanDocument& document);
    /// Nothing if the plan is refused.
    static std::optional<Trial> ifValid(const PlanDocument& document);

    PlanDocument document;
    Plan plan;
    Prediction prediction;
};

} // namespace headroom
