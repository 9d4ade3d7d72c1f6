#pragma once

#include <filesystem>

namespace headroom {

/// Loads a library for the rest of the process's life and finds a symbol in it.
/// Throws std::runtime_error with the loader's words, which name any library that is missing.
void* loadSymbol(const std::filesystem::path& library, const char* name);

} // namespace headroom
