#include "core/base/platform/text_file.h"

#include "core/base/error.h"
#include "core/base/format.h"
#include "core/base/platform/descriptor.h"
#include "core/base/unicode.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <fstream>
#include <tuple>
#include <utility>

namespace headroom {
namespace {

namespace fs = std::filesystem;

/// Takes its cause from errno.
[[noreturn]] void failOnFile(const fs::path& file, const char* action) {
    throw InputError({}, std::string("cannot be ") + action + ": " + std::generic_category().message(errno),
                     file.string());
}

bool writeAll(const Descriptor& descriptor, std::string_view content) {
    while (!content.empty()) {
        const ssize_t written = ::write(descriptor.number(), content.data(), content.size());
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            content.remove_prefix(written);
    }
    return true;
}

/// Unlike canonical(), this follows a link to a file that does not exist yet.
fs::path followLinks(fs::path file) {
    constexpr int mostLinks = 40;
    for (int link = 0; link < mostLinks; ++link) {
        std::error_code notALink;
        const fs::path target = fs::read_symlink(file, notALink);
        if (notALink)
            return file;
        file = file.parent_path() / target;
    }
    errno = ELOOP;
    failOnFile(file, "written");
}

/// Pipes and terminals cannot be replaced, and hold nothing to lose.
void writeInPlace(const fs::path& file, std::string_view content) {
    Descriptor stream(::open(file.c_str(), O_WRONLY | O_CLOEXEC));
    if (!stream.isOpen() || !writeAll(stream, content) || !stream.close())
        failOnFile(file, "written");
}

int createBeside(const fs::path& target, mode_t mode, fs::path& created) {
    static std::atomic<unsigned> serial;
    int number = -1;
    do {
        created = target.parent_path() / (".headroom-" + std::to_string(::getpid()) + "-" + std::to_string(serial++));
        number = ::open(created.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (number < 0 && errno == EEXIST);
    return number;
}

/// Best effort: only root may give a file away, and some file systems have no permissions.
void copyOwnership(const Descriptor& descriptor, const struct stat& old) {
    if (::fchown(descriptor.number(), old.st_uid, old.st_gid) != 0)
        std::ignore = ::fchown(descriptor.number(), -1, old.st_gid);
    std::ignore = ::fchmod(descriptor.number(), old.st_mode & ALLPERMS);
}

void syncFolderOf(const fs::path& file) {
    const Descriptor folder(::open(file.has_parent_path() ? file.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC));
    if (folder.isOpen())
        ::fsync(folder.number());
}

} // namespace

std::string readBytes(const fs::path& file, Bytes limit) {
    const Descriptor descriptor(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!descriptor.isOpen())
        failOnFile(file, "read");
    std::string bytes;
    std::array<char, 65536> block;
    while (const ssize_t count = ::read(descriptor.number(), block.data(), block.size())) {
        if (count < 0 && errno != EINTR)
            failOnFile(file, "read");
        if (count > 0)
            bytes.append(block.data(), count);
        if (std::cmp_greater(bytes.size(), limit.count()))
            throw InputError({}, "is larger than " + formatBytes(limit) + ", the limit for such a file", file.string());
    }
    return bytes;
}

std::string readTextFile(const fs::path& file, Bytes limit) {
    try {
        return decodeText(readBytes(file, limit));
    } catch (const InputError& error) {
        throw error.inFile(file.string());
    }
}

void writeFileAtomically(const fs::path& file, std::string_view content, const fs::path& original) {
    struct stat old {};
    const bool exists = ::stat(file.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return writeInPlace(file, content);
    if (exists && ::access(file.c_str(), W_OK) != 0)
        failOnFile(file, "written");

    const fs::path target = followLinks(file);
    struct stat copied {};
    const mode_t newMode =
        ::stat(original.c_str(), &copied) == 0 ? (copied.st_mode & ACCESSPERMS) | S_IWUSR : DEFFILEMODE;
    fs::path temporary;
    Descriptor descriptor(createBeside(target, exists ? S_IRUSR | S_IWUSR : newMode, temporary));
    if (!descriptor.isOpen())
        failOnFile(file, "written");
    if (exists)
        copyOwnership(descriptor, old);
    if (!writeAll(descriptor, content) || ::fsync(descriptor.number()) != 0 || !descriptor.close() ||
        ::rename(temporary.c_str(), target.c_str()) != 0) {
        const int cause = errno;
        ::unlink(temporary.c_str());
        errno = cause;
        failOnFile(file, "written");
    }
    syncFolderOf(target);
}

std::string readBytesUpTo(const std::filesystem::path& file, Bytes limit) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(file, ignored))
        return {};
    std::string start(limit.count(), 0);
    start.resize(std::ifstream(file, std::ios::binary).read(start.data(), limit.count()).gcount());
    return start;
}

void checkFileIsNew(const std::filesystem::path& file) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(file, ignored) && !std::filesystem::is_empty(file, ignored))
        throw InputError({}, "exists already, and was left as it is; add --force to replace it", file.string());
}

bool isSameFile(const fs::path& a, const fs::path& b) {
    std::error_code ignored;
    return fs::is_regular_file(a, ignored) && fs::equivalent(a, b, ignored);
}

void checkSparesInput(const fs::path& input, const fs::path& output, std::string_view role) {
    if (!input.empty() && (isSameFile(input, output) || isSameFile(input / "config.json", output)))
        throw InputError({}, "is " + std::string(role) + ", and was left as it is; write to another file",
                         output.string());
}

} // namespace headroom
