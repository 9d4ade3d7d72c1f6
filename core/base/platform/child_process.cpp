#include "core/base/platform/child_process.h"

#include <fmt/format.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace headroom {
namespace {

constexpr int linkDescriptor = 3;

std::vector<std::string> environmentWith(const std::map<std::string, std::string>& overrides) {
    std::vector<std::string> entries;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string text = *entry;
        if (!overrides.contains(text.substr(0, text.find('='))))
            entries.push_back(text);
    }
    for (const auto& [name, value] : overrides)
        entries.push_back(fmt::format("{}={}", name, value));
    return entries;
}

std::vector<char*> nullTerminated(std::vector<std::string>& texts) {
    std::vector<char*> pointers;
    pointers.reserve(texts.size() + 1);
    for (std::string& text : texts)
        pointers.push_back(text.data());
    pointers.push_back(nullptr);
    return pointers;
}

/// A copy numbered above the descriptors that the child is about to overwrite.
Descriptor outOfTheWay(const Descriptor& descriptor) {
    Descriptor copy(::fcntl(descriptor.number(), F_DUPFD_CLOEXEC, linkDescriptor + 1));
    if (!copy.isOpen())
        throwSystemError("copy a file descriptor");
    return copy;
}

struct ChildEnds {
    Descriptor link;
    Descriptor output;
    Descriptor startError;
};

/// Runs between fork and exec, where only async-signal-safe calls are allowed.
[[noreturn]] void becomeProgram(pid_t parent, const ChildEnds& ends, char* const* arguments, char* const* environment) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent)
        ::_exit(127);
    std::signal(SIGINT, SIG_IGN);
    ::dup2(ends.output.number(), STDOUT_FILENO);
    ::dup2(ends.output.number(), STDERR_FILENO);
    ::dup2(ends.link.number(), linkDescriptor);
    ::execve(arguments[0], arguments, environment);
    const int cause = errno;
    [[maybe_unused]] const auto written = ::write(ends.startError.number(), &cause, sizeof cause);
    ::_exit(127);
}

/// Zero once exec has succeeded, which closes the child's end.
int readStartError(const Channel& channel) {
    int cause = 0;
    while (::read(channel.descriptor().number(), &cause, sizeof cause) < 0 && errno == EINTR) {
    }
    return cause;
}

Descriptor connectChildEnd(Channel& parentEnd) {
    auto ends = Channel::connectedPair();
    parentEnd = std::move(ends.first);
    return outOfTheWay(ends.second.descriptor());
}

} // namespace

std::string ExitStatus::inWords() const {
    if (signal == 0)
        return fmt::format("exited with code {}", code);
    if (signal == SIGKILL || signal == SIGTERM)
        return fmt::format("was killed ({})", signal == SIGKILL ? "SIGKILL" : "SIGTERM");
    return fmt::format("crashed ({})", ::strsignal(signal));
}

ChildProcess::ChildProcess(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                           const std::map<std::string, std::string>& environment) {
    std::vector<std::string> words{program.string()};
    words.insert(words.end(), arguments.begin(), arguments.end());
    std::vector<std::string> variables = environmentWith(environment);
    const std::vector<char*> wordPointers = nullTerminated(words);
    const std::vector<char*> variablePointers = nullTerminated(variables);

    Channel startError;
    {
        const ChildEnds ends{connectChildEnd(link_), connectChildEnd(output_), connectChildEnd(startError)};
        const pid_t parent = ::getpid();
        id_ = ::fork();
        if (id_ < 0)
            throwSystemError("start " + program.string());
        if (id_ == 0)
            becomeProgram(parent, ends, wordPointers.data(), variablePointers.data());
    }
    if (const int cause = readStartError(startError); cause != 0) {
        ::waitpid(id_, nullptr, 0);
        errno = cause;
        throwSystemError("start " + program.string());
    }
}

ChildProcess::~ChildProcess() {
    kill();
    // A process stuck inside a driver cannot die at once, and must not freeze its parent.
    waitForExit(std::chrono::seconds(10));
}

std::optional<ExitStatus> ChildProcess::waitForExit(std::chrono::milliseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!status_) {
        int status = 0;
        if (::waitpid(id_, &status, WNOHANG) != 0)
            status_ = WIFSIGNALED(status) ? ExitStatus{0, WTERMSIG(status)} : ExitStatus{WEXITSTATUS(status), 0};
        else if (std::chrono::steady_clock::now() >= deadline)
            break;
        else
            std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return status_;
}

void ChildProcess::kill() {
    if (!status_)
        ::kill(id_, SIGKILL);
}

std::optional<Channel> linkToParent() {
    struct stat status {};
    if (::fstat(linkDescriptor, &status) != 0 || !S_ISSOCK(status.st_mode))
        return std::nullopt;
    ::fcntl(linkDescriptor, F_SETFD, FD_CLOEXEC);
    return Channel(Descriptor(linkDescriptor));
}

} // namespace headroom
