#pragma once

#include "core/base/platform/channel.h"

#include <filesystem>
#include <map>

namespace headroom {

struct ExitStatus {
    int code = 0;
    int signal = 0; ///< not zero if a signal ended the process

    /// "exited with code 3", "crashed (Segmentation fault)", "was killed (SIGKILL)".
    [[nodiscard]] std::string inWords() const;
};

/// A program that cannot outlive this object, nor the thread that made it, even if this process is killed.
/// It ignores Ctrl-C, which is its parent's to handle.
class ChildProcess {
public:
    /// `environment` is laid over this process's own. Throws std::system_error if the program cannot be started.
    ChildProcess(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                 const std::map<std::string, std::string>& environment = {});
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;
    ~ChildProcess();

    /// The other end is what linkToParent() gives the child.
    Channel& link() { return link_; }
    /// Its standard output and standard error.
    Channel& output() { return output_; }
    [[nodiscard]] int id() const { return id_; }

    /// Nothing if it is still running after `patience`.
    std::optional<ExitStatus> waitForExit(std::chrono::milliseconds patience);
    void kill();

private:
    int id_ = -1;
    Channel link_;
    Channel output_;
    std::optional<ExitStatus> status_;
};

/// Nothing unless this process was started as a ChildProcess.
std::optional<Channel> linkToParent();

} // namespace headroom
