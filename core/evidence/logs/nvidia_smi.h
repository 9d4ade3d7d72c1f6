#pragma once

#include "core/evidence/logs/run_log.h"

#include <span>

namespace headroom::own_run {

/// The cards in nvidia-smi's table or in its --query-gpu CSV, by index. Of repeated listings, the last counts.
std::vector<ListedGpu> readNvidiaSmi(std::span<const std::string_view> lines);

} // namespace headroom::own_run
