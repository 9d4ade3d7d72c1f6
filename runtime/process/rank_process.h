#pragma once

#include "core/base/platform/channel.h"

namespace headroom::runtime {

/// Takes a job from the coordinator at the other end, runs it and reports. The process ends when the link does.
[[noreturn]] void serveRank(Channel link);

} // namespace headroom::runtime
