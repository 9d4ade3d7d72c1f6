#pragma once

#include "core/base/json.h"
#include "core/base/platform/child_process.h"
#include "core/recording/dry_run/dry_run_job.h"
#include "core/recording/dry_run/sandbox.h"

#include <map>

namespace headroom {

/// The null GPU and the Python side: lib/headroom/dry-run beside the program's folder. Throws InputError if missing.
std::filesystem::path dryRunKit();

/// The job's command in a sandbox of its own, playing one rank. Nothing of it outlives this object.
class RankPlayer {
public:
    RankPlayer(const DryRunJob& job, const Sandbox& sandbox, Rank rank);

    /// The next whole message, as runtime/dry_run/python/headroom_dry_run/link.py describes them. Never blocks.
    std::optional<Json> nextMessage();
    /// To a message that named an "answer".
    void answer(const std::string& name, const std::string& bytes);

    ChildProcess& process() { return process_; }

private:
    ChildProcess process_;
    std::map<std::string, std::string> unfinished_; ///< by sender
};

} // namespace headroom
