#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace headroom {

struct Version {
    int major = 0;
    int minor = 0;
    int patch = 0;
    friend auto operator<=>(const Version&, const Version&) = default;
};

/// Something that old releases of a library do and the current one does not. versions.cpp has a row for each.
enum class Behaviour : std::uint8_t {
    ReturnsFp32Logits,
    EarlyFamiliesHaveOwnLoss,
    GptNeoxHasOwnLoss,
    LossShiftsLogits,
    CacheUnderCheckpoints,
    ExpertsAreLinearLayers,
    ReentrantCheckpoints,
    ZeroGradKeepsTensors,
    OffloadUnpinnedByDefault,
    Zero3MasterUnpinned,
    Count,
};

/// The releases that a plan names. Unset means the current one.
struct Versions {
    std::optional<Version> torch;
    std::optional<Version> transformers;
    std::optional<Version> deepspeed;

    [[nodiscard]] bool has(Behaviour behaviour) const;
};

struct ReleaseChange {
    Behaviour behaviour;
    std::optional<Version> Versions::*library;
    Version endedIn;           ///< the first release without the behaviour
    std::string_view upstream; ///< where to see the change
};

std::span<const ReleaseChange> releaseChanges();

} // namespace headroom
