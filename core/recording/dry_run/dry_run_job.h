#pragma once

#include "core/base/cluster.h"

#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace headroom {

struct HubPage {
    int status = 0;
    std::string commit;
    std::string errorCode;
    std::string body;
};

/// Fetches a path of the Hugging Face hub on a dry run's behalf. May throw InputError.
using HubMirror = std::function<HubPage(const std::string& path)>;

inline constexpr int fewestDryRunSteps = 2;
inline constexpr int mostDryRunSteps = 100;

/// A training command, and the GPUs that it is to find.
struct DryRunJob {
    /// Its words, which may begin with NAME=VALUE. A single word is a line for bash.
    std::vector<std::string> command;
    Cluster hardware;
    std::filesystem::path folder; ///< to run in; empty for the current one
    std::filesystem::path python; ///< an interpreter or its environment, to put first on the PATH; may be empty
    Rank rank{};                  ///< the first to be played
    int steps = 3;
    bool keepsBatches = false; ///< or else short ones are lengthened to the configured limit
    HubMirror hub;             ///< empty if nothing may be downloaded
};

/// All are called on the thread that runs the job, and any may be empty.
struct DryRunListener {
    std::function<void(const std::string& line)> output;   ///< of the command itself
    std::function<void(const std::string& text)> progress; ///< such as "step 2"
    std::function<bool()> cancelled;
};

struct DryRunCancelled : std::runtime_error {
    DryRunCancelled() : std::runtime_error("the dry run was stopped") {}
};

} // namespace headroom
