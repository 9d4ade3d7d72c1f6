#include "core/base/platform/file_system.h"

#include <array>
#include <cstdlib>
#include <memory>
#include <sstream>

#include <mntent.h>
#include <sys/stat.h>
#include <unistd.h>

namespace headroom {

std::vector<std::filesystem::path> mountPoints() {
    std::vector<std::filesystem::path> points;
    const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent("/proc/self/mounts", "r"), ::endmntent);
    mntent entry{};
    std::array<char, 16384> text{};
    while (table && ::getmntent_r(table.get(), &entry, text.data(), text.size()) != nullptr)
        points.emplace_back(entry.mnt_dir);
    return points;
}

bool canEnter(const std::filesystem::path& folder) {
    return ::access(folder.c_str(), X_OK) == 0;
}

bool isOwnedByUser(const std::filesystem::path& path) {
    struct stat status {};
    return ::stat(path.c_str(), &status) == 0 && status.st_uid == ::getuid() && status.st_gid == ::getgid();
}

std::optional<std::filesystem::path> findProgram(const std::string& name) {
    const char* const path = std::getenv("PATH");
    std::istringstream folders(path != nullptr ? path : "/usr/bin:/bin");
    for (std::string folder; std::getline(folders, folder, ':');)
        if (const auto program = std::filesystem::path(folder) / name; ::access(program.c_str(), X_OK) == 0)
            return program;
    return std::nullopt;
}

} // namespace headroom
