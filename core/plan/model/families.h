#pragma once

#include "core/base/json.h"
#include "core/plan/model/architecture.h"

namespace headroom {

/// Reads a Hugging Face config, with transformers' defaults and old key names.
/// Errors name keys under `keyPrefix`, such as "model.config".
Architecture readArchitecture(const Json& config, const std::string& keyPrefix);

/// The values of model_type that readArchitecture accepts.
std::vector<std::string> supportedFamilies();

} // namespace headroom
