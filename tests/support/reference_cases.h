#pragma once

#include "core/engine/predict.h"
#include "core/plan/plan_document.h"

#include <nlohmann/json.hpp>

namespace headroom::test {

/// The lines of a JSON Lines file under tests/reference.
std::vector<Json> referenceCases(const std::string& file);

Plan planOf(const Json& json);

const PhaseFigures& figuresOf(const DevicePrediction& device, Phase phase);

/// Predicted over expected, less one.
double relativeError(Bytes predicted, Bytes expected);

} // namespace headroom::test
