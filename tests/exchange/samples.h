#pragma once

#include "core/configs/importing/import.h"

#include <QString>

namespace headroom::test {

/// A file of tests/exchange/samples.
std::filesystem::path sampleFile(const std::string& name);

PlanDocument importText(const std::string& text, const std::string& gpus = "4xa100-80gb",
                        const std::string& model = "llama-3.2-1b");

/// The message with which the import is refused; empty if it is not.
QString importRefusal(const ImportRequest& request);

/// The keys whose values are not those of `expected`, an object of dotted keys in which null stands for unset.
QString mismatches(const PlanDocument& document, const std::string& expected);

/// The messages of the plan's findings with this id, a line each.
QString findingsWithId(const PlanDocument& document, std::string_view id);

} // namespace headroom::test
