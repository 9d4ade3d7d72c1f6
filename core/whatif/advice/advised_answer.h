#pragma once

#include "core/engine/answer.h"

namespace headroom {

/// As advise() does for a trial. A trace without a plan has only its own findings, since a fix is an edit to a plan.
std::vector<Finding> adviceOn(
    const Answer& answer, const Cancelled& cancelled = [] { return false; });

/// An answer whose prediction carries those findings. Throws InputError.
Answer advisedAnswer(const GivenRun& run);

} // namespace headroom
