#include "core/engine/predict.h"

#include "core/prediction/predict_trace.h"
#include "core/simulation/simulate.h"

namespace headroom {

Prediction predict(const Plan& plan) {
    return predictFrom(simulate(plan));
}

} // namespace headroom
