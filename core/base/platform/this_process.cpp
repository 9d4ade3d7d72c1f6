#include "core/base/platform/this_process.h"

#include <csignal>
#include <cstdlib>
#include <fstream>

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

namespace headroom {
namespace {

std::atomic<bool> interrupted{false};

void noteInterrupt(int /*signal*/) {
    interrupted = true;
}

} // namespace

Environment currentEnvironment() {
    Environment variables;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string text = *entry;
        if (const auto equals = text.find('='); equals != std::string::npos)
            variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
    return variables;
}

void setVariableUnlessSet(const std::string& name, const std::string& value) {
    ::setenv(name.c_str(), value.c_str(), 0);
}

std::filesystem::path executablePath() {
    return std::filesystem::read_symlink("/proc/self/exe");
}

bool standardInputIsTerminal() {
    return ::isatty(STDIN_FILENO) != 0;
}

bool standardErrorIsTerminal() {
    return ::isatty(STDERR_FILENO) != 0;
}

void keepFreedMemory() {
    ::mallopt(M_MMAP_MAX, 0);
    ::mallopt(M_TRIM_THRESHOLD, -1);
}

ThreadClock::ThreadClock() {
    ::pthread_getcpuclockid(::pthread_self(), &clock_);
}

std::chrono::nanoseconds ThreadClock::used() const {
    timespec time{};
    ::clock_gettime(clock_, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void becomeExpendable() {
    std::ofstream("/proc/self/oom_score_adj") << 1000;
    const rlimit none{0, 0};
    ::setrlimit(RLIMIT_CORE, &none);
}

InterruptCatcher::InterruptCatcher() {
    interrupted = false;
    for (const int signal : {SIGINT, SIGTERM, SIGHUP})
        previous_[signal] = std::signal(signal, noteInterrupt);
    if (previous_[SIGHUP] == SIG_IGN) // under nohup
        std::signal(SIGHUP, SIG_IGN);
}

InterruptCatcher::~InterruptCatcher() {
    for (const auto& [signal, handler] : previous_)
        std::signal(signal, handler);
}

const std::atomic<bool>& InterruptCatcher::flag() const {
    return interrupted;
}

} // namespace headroom
