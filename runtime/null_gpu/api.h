#pragma once

#include <cstddef>
#include <cstdint>

/// A GPU that has memory and computes nothing. It answers NVIDIA's documented calls, which are declared here with
/// plain types so that it builds without the CUDA Toolkit. Trailing parameters that a call ignores are left out.
namespace headroom::null_gpu {

using Status = int;
using Handle = void*;

// The runtime and the driver give these the same numbers, and every library's success is zero.
inline constexpr Status success = 0;
inline constexpr Status invalidValue = 1;
inline constexpr Status outOfMemory = 2;
inline constexpr Status invalidDevice = 101;
inline constexpr Status notFound = 500;
inline constexpr Status notReady = 600;
inline constexpr Status notSupported = 801;

/// As new as any CUDA 13 runtime may ask for.
inline constexpr int driverVersion = 13090;

/// Distinct from all others. It points at zeroed memory, so a real library that is handed it reports an error.
Handle newHandle();

template <class Value, class Given>
Status give(Value* target, Given value) {
    if (target != nullptr)
        *target = static_cast<Value>(value);
    return success;
}

} // namespace headroom::null_gpu
