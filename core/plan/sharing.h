#pragma once

#include "core/plan/plan_document.h"

#include <span>

namespace headroom {

// Plans get shared. These take out what must not travel with one, and list it under "imported.omitted".
// Neither changes the prediction.

/// `known` are credentials of the files that the plan came from, which a value may hold under any name.
PlanDocument withoutCredentials(const PlanDocument& document, std::span<const std::string> known = {});

/// Also without the DeepSpeed config's logging sections and comments.
PlanDocument shareablePlan(const PlanDocument& document, std::span<const std::string> known = {});

/// Whether a key of a DeepSpeed config is a logging section or a comment.
bool isLoggingOrComment(std::string_view key);

} // namespace headroom
