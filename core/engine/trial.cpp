#include "core/engine/trial.h"

#include "core/base/error.h"
#include "core/engine/predict.h"

namespace headroom {

Trial Trial::of(const PlanDocument& document) {
    Plan plan = document.resolve();
    Prediction prediction = predict(plan);
    return {document, std::move(plan), std::move(prediction)};
}

std::optional<Trial> Trial::ifValid(const PlanDocument& document) {
    try {
        return of(document);
    } catch (const InputError&) {
        return {};
    }
}

} // namespace headroom
