#include "core/recording/dry_run/sandbox.h"

#include "core/base/error.h"
#include "core/base/platform/child_process.h"
#include "core/base/platform/file_system.h"
#include "core/base/platform/this_process.h"

#include <algorithm>

namespace headroom {
namespace {

using Path = std::filesystem::path;
using Words = std::vector<std::string>;

InputError cannotIsolate(const std::string& cause) {
    return {{}, "the command was not run, because this system cannot isolate it: " + cause};
}

bool isWithin(const Path& path, const Path& folder) {
    return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

Words isolation() {
    return {"--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session"};
}

Words layerOver(const Path& folder) {
    return {"--overlay-src", folder, "--tmp-overlay", folder};
}

/// What bubblewrap complains of when it runs `true` with these options; nothing if it works.
std::optional<std::string> complaintOf(const Path& program, Words options, const Words& more = {}) {
    options.insert(options.end(), more.begin(), more.end());
    options.insert(options.end(), {"/bin/sh", "-c", "true"});
    ChildProcess child(program, options);
    const auto line = child.output().receiveWithin(std::chrono::seconds(60));
    const auto status = child.waitForExit(std::chrono::seconds(5));
    if (status && status->code == 0 && status->signal == 0)
        return std::nullopt;
    return line.value_or("bubblewrap gave no answer");
}

} // namespace

Sandbox::Sandbox(const Path& folder, const std::vector<Path>& named) : mountPoints_(mountPoints()) {
    const auto program = findProgram("bwrap");
    if (!program)
        throw cannotIsolate("bubblewrap is not installed; install the package bubblewrap, 0.11 or later");
    program_ = *program;
    std::error_code error;
    folder_ = std::filesystem::canonical(folder.empty() ? "." : folder, error);
    if (error || !std::filesystem::is_directory(folder_))
        throw InputError({}, "is not a folder", folder.string());
    wanted_ = {folder_, currentEnvironment()["HOME"]};
    for (const Path& path : named)
        wanted_.push_back(std::filesystem::weakly_canonical(folder_ / path, error));
    std::erase(wanted_, Path());

    mirror("/");
    mounts_.push_back({{}, {"--proc", "/proc", "--dev", "/dev", "--ro-bind-try", "/sys", "/sys", "--dir", "/run"}});
    for (const char* data : {"/dev/shm", "/run/media"})
        mirror(data);
    for (const Path& path : wanted_)
        addLayerForOwnFolder(path);
    if (complaintOf(program_, arguments()))
        hideWhatCannotBeLayered();
}

/// A layer cannot be laid over a folder that has mounts inside it, so such a folder is rebuilt entry by entry.
/// Nothing is bound whole: through a layer, a socket or a pipe no longer leads to the program behind it.
void Sandbox::mirror(const Path& path) {
    constexpr std::size_t mostEntries = 1000; // bubblewrap takes 9,000 arguments
    std::error_code error;
    const auto status = std::filesystem::symlink_status(path, error);
    const auto holds = [&](const Path& other) { return other != path && isWithin(other, path); };
    if (is_symlink(status))
        return mounts_.push_back({{}, {"--symlink", std::filesystem::read_symlink(path, error), path}});
    if (is_regular_file(status))
        return mounts_.push_back({{}, {"--ro-bind-try", path, path}});
    if (!is_directory(status) || !canEnter(path))
        return;
    if (std::ranges::none_of(mountPoints_, holds))
        return addLayer(path);

    std::vector<Path> entries;
    for (auto entry = std::filesystem::directory_iterator(path, error); entry != decltype(entry)();
         entry.increment(error))
        entries.push_back(entry->path());
    if (entries.empty() || entries.size() > mostEntries) { // such as everyone's home folders
        entries.clear();
        for (const Path& other : wanted_)
            if (holds(other))
                entries.push_back(path / *other.lexically_relative(path).begin());
    }
    std::ranges::sort(entries);
    entries.erase(std::unique(entries.begin(), entries.end()), entries.end());
    mounts_.push_back({{}, {"--dir", path}});
    for (const Path& entry : entries)
        if (entry != "/proc" && entry != "/dev" && entry != "/sys" && entry != "/run")
            mirror(entry);
}

void Sandbox::addLayer(const Path& folder) {
    mounts_.push_back({folder, layerOver(folder)});
}

/// To write into a folder, a layer must copy those above it, which it cannot do with another user's.
void Sandbox::addLayerForOwnFolder(const Path& path) {
    const auto covers = [&](const Mount& mount) { return !mount.layered.empty() && isWithin(path, mount.layered); };
    const auto innermost = std::find_if(mounts_.rbegin(), mounts_.rend(), covers);
    if (innermost == mounts_.rend())
        return;
    std::error_code ignored;
    for (Path folder = path; folder != innermost->layered; folder = folder.parent_path()) {
        if (!std::filesystem::is_directory(folder, ignored))
            continue;
        if (!isOwnedByUser(folder) && canEnter(folder))
            return addLayer(folder);
    }
}

void Sandbox::hideWhatCannotBeLayered() {
    const Words bare{"--ro-bind", "/", "/"};
    if (const auto complaint = complaintOf(program_, isolation(), bare))
        throw cannotIsolate(*complaint + "; it needs user namespaces, which a container or AppArmor may forbid");
    for (Mount& mount : mounts_) {
        Words trial = isolation();
        trial.insert(trial.end(), bare.begin(), bare.end());
        const auto complaint = mount.layered.empty() ? std::nullopt : complaintOf(program_, trial, mount.arguments);
        if (complaint && (isWithin(folder_, mount.layered) || mount.layered == "/usr"))
            throw cannotIsolate(*complaint + "; it needs bubblewrap 0.11 and Linux 5.11, or later ones");
        if (complaint) {
            hidden_.push_back(mount.layered);
            mount.arguments = {"--dir", mount.layered};
        }
    }
    if (const auto complaint = complaintOf(program_, arguments()))
        throw cannotIsolate(*complaint);
}

Words Sandbox::arguments() const {
    Words words = isolation();
    for (const Mount& mount : mounts_)
        words.insert(words.end(), mount.arguments.begin(), mount.arguments.end());
    words.insert(words.end(), {"--chdir", folder_});
    return words;
}

} // namespace headroom
