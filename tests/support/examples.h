#pragma once

#include "core/engine/trial.h"

#include <QString>

namespace headroom::test {

/// A plan of the gallery, such as "apex-cap-125".
PlanDocument example(const std::string& name);
std::vector<std::string> exampleNames();

/// Null if there is none with this id.
const Finding* findingOf(const Prediction& prediction, std::string_view id);

/// The message with which the plan is refused; empty if it is not.
QString refusalOf(const PlanDocument& document);

inline double gibibytes(Bytes bytes) {
    return ratio(bytes, GiB);
}

} // namespace headroom::test
