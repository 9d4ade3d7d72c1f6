#pragma once

#include "core/base/quantities.h"

#include <filesystem>
#include <string>
#include <string_view>

namespace headroom {

inline constexpr Bytes largestTextFile = MiB * 16;

/// Throws InputError naming the file if it cannot be read or is larger than `limit`.
std::string readBytes(const std::filesystem::path& file, Bytes limit);

/// The start of a file, to tell its kind by; empty if it cannot be read.
std::string readBytesUpTo(const std::filesystem::path& file, Bytes limit);

/// The file as UTF-8 with LF line ends; see decodeText. Throws InputError naming the file.
std::string readTextFile(const std::filesystem::path& file, Bytes limit = largestTextFile);

/// Replaces the file all at once, or throws InputError and leaves it as it was.
/// An existing file keeps its permissions, and a symbolic link is written through.
/// A new file that is a copy of `original` is no more open to others than that is.
void writeFileAtomically(const std::filesystem::path& file, std::string_view content,
                         const std::filesystem::path& original = {});

/// For commands without --force: throws InputError if the file has anything in it.
void checkFileIsNew(const std::filesystem::path& file);

/// Whether both paths lead to one regular file, through whatever links.
bool isSameFile(const std::filesystem::path& a, const std::filesystem::path& b);

/// Throws InputError if writing `output` would replace `input`, or the config.json of a model's folder.
/// `role` says what the input is, as in "the plan itself".
void checkSparesInput(const std::filesystem::path& input, const std::filesystem::path& output, std::string_view role);

} // namespace headroom
