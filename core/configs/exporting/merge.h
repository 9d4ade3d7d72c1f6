#pragma once

#include "core/base/json.h"

#include <string>
#include <vector>

namespace headroom {

// All of these take a plan's settings, by section: see core/configs/importing/baseline.h.

/// The files' settings with the changes that were made in the plan. Where both have changed one, the plan's stands
/// and `conflicts` gets a clause about it.
Json mergedSettings(const Json& baseline, const Json& plan, const Json& files, std::vector<std::string>& conflicts);

/// The baseline once an export has taken the files from `before` to `after`. The plan's changes that reached them
/// count as changes no more.
Json advancedBaseline(const Json& baseline, const Json& plan, const Json& before, const Json& after);

} // namespace headroom
