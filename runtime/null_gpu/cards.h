#pragma once

#include "runtime/null_gpu/api.h"

#include <string>
#include <vector>

namespace headroom::null_gpu {

struct Card {
    std::string name;
    std::size_t capacity = 0;
    std::size_t context = 0; ///< what the driver would keep for itself
    int major = 0;
    int minor = 0;
};

/// CUdevice_attribute, whose numbers cudaDeviceAttr shares.
enum class Attribute : int {
    ThreadsPerBlock = 1,
    BlockX = 2,
    BlockY = 3,
    BlockZ = 4,
    GridX = 5,
    GridY = 6,
    GridZ = 7,
    SharedPerBlock = 8,
    WarpSize = 10,
    RegistersPerBlock = 12,
    ClockRate = 13,
    Multiprocessors = 16,
    MapsHostMemory = 19,
    PciBus = 33,
    MemoryClockRate = 36,
    BusWidth = 37,
    L2Size = 38,
    ThreadsPerMultiprocessor = 39,
    UnifiedAddressing = 41,
    Major = 75,
    Minor = 76,
    SharedPerMultiprocessor = 81,
    RegistersPerMultiprocessor = 82,
    ManagedMemory = 83,
    CooperativeLaunch = 95,
    SharedPerBlockOptIn = 97,
    RegistersHostMemory = 99,
    VirtualMemory = 102,
    BlocksPerMultiprocessor = 106,
    ClusterLaunch = 120,
};

/// The node's cards, from HEADROOM_NULL_GPUS: a line "capacity context major minor name" for each.
const std::vector<Card>& nodeCards();
/// Those that CUDA_VISIBLE_DEVICES leaves, in its order.
std::vector<Card> visibleCards();
bool isDevice(int device);
const Card& cardOf(int device);
int attributeOf(int device, Attribute attribute);

/// Of the calling thread.
int& currentDevice();

} // namespace headroom::null_gpu
