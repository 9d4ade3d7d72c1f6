#pragma once

#include "runtime/null_gpu/api.h"

#include <optional>

namespace headroom::null_gpu {

/// The numbers are read by headroom_dry_run/null_gpu.py.
enum class Kind : std::int32_t {
    Device,
    Pageable, ///< a tensor on the host
    Pinned,
    Managed,
    Mapped, ///< stands for a file's pages, which the system can drop, so it is not counted
};

struct Block {
    char* start = nullptr;
    std::size_t bytes = 0;
    Kind kind = Kind::Device;
    int device = 0;
    std::size_t charged = 0; ///< against the card
};

/// Address space that costs nothing until it is written. Null if there is none left.
/// A card never runs out: Headroom's replay of the recording finds where it would.
void* allocate(std::size_t bytes, Kind kind);
/// Device addresses with no memory behind them yet, for expandable segments.
void* reserveAddresses(std::size_t bytes);
/// False if the pointer is not the start of a block.
bool release(void* pointer);
std::optional<Block> blockAt(const void* pointer);

/// cudaHostRegister and its reverse.
void setPinned(void* pointer, std::size_t bytes, bool isPinned);
bool isRegistered(const void* pointer);

void charge(int device, std::int64_t bytes);
std::size_t freeBytesOf(int device);

/// Copies only what a scalar or a kernel's arguments need. The Python side moves the values of tensors.
void copySmall(void* to, const void* from, std::size_t bytes);

} // namespace headroom::null_gpu
