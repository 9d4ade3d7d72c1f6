#include "core/base/platform/host_resources.h"

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include <sched.h>

namespace headroom {
namespace {

namespace fs = std::filesystem;

/// Nothing if the file is absent or says "max".
std::optional<std::int64_t> numberIn(const fs::path& file) {
    std::int64_t number = 0;
    return std::ifstream(file) >> number ? std::optional(number) : std::nullopt;
}

std::optional<std::int64_t> fieldIn(const fs::path& file, const std::string& name) {
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) {
        std::istringstream words(line);
        std::string word;
        std::int64_t number = 0;
        if (words >> word >> number && word == name)
            return number;
    }
    return std::nullopt;
}

/// This process's group and those above it, all of whose limits hold. Version 2 has the empty controller.
std::vector<fs::path> controlGroups(const fs::path& root, const std::string& controller) {
    std::vector<fs::path> groups;
    std::ifstream lines(root / "proc/self/cgroup");
    for (std::string id, controllers, path;
         std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
        if (("," + controllers + ",").find("," + controller + ",") == std::string::npos)
            continue;
        groups.push_back(root / "sys/fs/cgroup" / controller);
        for (const fs::path& part : fs::path(path).relative_path())
            groups.push_back(groups.back() / part);
    }
    return groups;
}

struct MemoryFiles {
    const char* controller;
    const char* limit;
    const char* usage;
    std::string statPrefix;
};

void applyMemoryLimits(const fs::path& root, const MemoryFiles& files, HostResources& host) {
    for (const fs::path& group : controlGroups(root, files.controller)) {
        const auto limit = numberIn(group / files.limit);
        if (!limit || *limit <= 0)
            continue;
        const std::int64_t cache = fieldIn(group / "memory.stat", files.statPrefix + "inactive_file").value_or(0) +
                                   fieldIn(group / "memory.stat", files.statPrefix + "active_file").value_or(0);
        const std::int64_t used =
            std::clamp<std::int64_t>(numberIn(group / files.usage).value_or(0) - cache, 0, *limit);
        host.totalMemory = std::min(host.totalMemory, Bytes(*limit));
        host.availableMemory = std::min(host.availableMemory, Bytes(*limit - used));
    }
}

int usableCores(const fs::path& root) {
    cpu_set_t allowed;
    std::int64_t cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    const auto applyQuota = [&](std::int64_t quota, std::int64_t period) {
        if (quota > 0 && period > 0)
            cores = std::min(cores, ceilDiv(quota, period));
    };
    for (const fs::path& group : controlGroups(root, "")) {
        std::int64_t quota = 0;
        std::int64_t period = 0;
        std::ifstream(group / "cpu.max") >> quota >> period;
        applyQuota(quota, period);
    }
    for (const fs::path& group : controlGroups(root, "cpu"))
        applyQuota(numberIn(group / "cpu.cfs_quota_us").value_or(0), numberIn(group / "cpu.cfs_period_us").value_or(0));
    return static_cast<int>(cores);
}

} // namespace

HostResources readHostResources(const fs::path& root) {
    const fs::path memory = root / "proc/meminfo";
    HostResources host{KiB * fieldIn(memory, "MemTotal:").value_or(0),
                       KiB * fieldIn(memory, "MemAvailable:").value_or(fieldIn(memory, "MemFree:").value_or(0)),
                       usableCores(root)};
    applyMemoryLimits(root, {"", "memory.max", "memory.current", ""}, host);
    applyMemoryLimits(root, {"", "memory.high", "memory.current", ""}, host);
    applyMemoryLimits(root, {"memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}, host);
    return host;
}

} // namespace headroom
