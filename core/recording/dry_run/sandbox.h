#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace headroom {

/// A view of this machine in which every write goes to a layer in memory, with no network, no devices and no other
/// processes. Bubblewrap makes it, and it ends with the process that started it.
class Sandbox {
public:
    /// `named` are paths that the command mentions. Throws InputError saying why if this system cannot isolate it.
    Sandbox(const std::filesystem::path& folder, const std::vector<std::filesystem::path>& named);

    [[nodiscard]] const std::filesystem::path& program() const { return program_; }
    /// For bubblewrap. More options, and then the command, may follow.
    [[nodiscard]] std::vector<std::string> arguments() const;
    /// Folders that cannot carry a layer, and so are empty inside.
    [[nodiscard]] const std::vector<std::filesystem::path>& hidden() const { return hidden_; }

private:
    struct Mount {
        std::filesystem::path layered; ///< empty unless it is a layer
        std::vector<std::string> arguments;
    };

    void mirror(const std::filesystem::path& path);
    void addLayer(const std::filesystem::path& folder);
    void addLayerForOwnFolder(const std::filesystem::path& path);
    void hideWhatCannotBeLayered();

    std::filesystem::path program_;
    std::filesystem::path folder_;
    std::vector<std::filesystem::path> wanted_;
    std::vector<std::filesystem::path> mountPoints_;
    std::vector<Mount> mounts_;
    std::vector<std::filesystem::path> hidden_;
};

} // namespace headroom
