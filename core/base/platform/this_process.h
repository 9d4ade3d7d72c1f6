#pragma once

#include "core/base/quantities.h"

#include <atomic>
#include <chrono>
#include <filesystem>
#include <map>
#include <string>

namespace headroom {

using Environment = std::map<std::string, std::string>;

Environment currentEnvironment();
void setVariableUnlessSet(const std::string& name, const std::string& value);

std::filesystem::path executablePath();
bool standardInputIsTerminal();
bool standardErrorIsTerminal();

/// Makes malloc reuse large blocks rather than return them to the system, which would clear every page again.
void keepFreedMemory();

/// The processor time of the thread that makes it, which any thread may read.
class ThreadClock {
public:
    ThreadClock();
    [[nodiscard]] std::chrono::nanoseconds used() const;

private:
    int clock_ = 0;
};

/// Should the machine run out of memory, the kernel ends this process before any other. It also dumps no core,
/// which would be as large as its tensors.
void becomeExpendable();

/// While it lives, Ctrl-C, SIGTERM and SIGHUP set a flag in place of ending the process.
class InterruptCatcher {
public:
    InterruptCatcher();
    InterruptCatcher(const InterruptCatcher&) = delete;
    InterruptCatcher& operator=(const InterruptCatcher&) = delete;
    ~InterruptCatcher();

    [[nodiscard]] const std::atomic<bool>& flag() const;

private:
    std::map<int, void (*)(int)> previous_;
};

} // namespace headroom
