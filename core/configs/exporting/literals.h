#pragma once

#include "core/base/json.h"

#include <string>

namespace headroom {

// Values as each syntax writes them. Text always stays text, on one line.

/// Valid in JSON, in YAML and after "#" in any of them.
std::string jsonLiteral(const Json& value);
/// On one line.
std::string yamlLiteral(const Json& value);
/// A map, a line for each key.
std::string yamlBlock(const Json& map, std::size_t indent = 0);
/// Keys that are digits become numbers.
std::string pythonLiteral(const Json& value, std::size_t indent = 0);
/// One word.
std::string shellLiteral(const Json& value);

/// Without the members that are null, at any depth.
Json withoutNulls(const Json& map);

} // namespace headroom
