#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace headroom {

std::vector<std::filesystem::path> mountPoints();
bool canEnter(const std::filesystem::path& folder);
/// Both its owner and its group are this process's.
bool isOwnedByUser(const std::filesystem::path& path);
/// On the PATH.
std::optional<std::filesystem::path> findProgram(const std::string& name);

} // namespace headroom
