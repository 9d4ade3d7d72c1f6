// The CUDA runtime's devices, memory and kernels. A call that is not here goes on to the real libcudart, which then
// asks the driver for something that it does not answer; see driver_api.cpp.
#include "runtime/null_gpu/cards.h"
#include "runtime/null_gpu/memory.h"

#include <array>
#include <cstdio>
#include <cstring>
#include <utility>

#include <dlfcn.h>

namespace headroom::null_gpu {
namespace {

thread_local Status lastError = success;

Status fail(Status error) {
    return lastError = error;
}

Status allocateInto(void** pointer, std::size_t bytes, Kind kind) {
    *pointer = allocate(bytes, kind);
    return *pointer != nullptr ? success : fail(outOfMemory);
}

/// A field of cudaDeviceProp, with its offset in CUDA 12 and in CUDA 13. Both are little-endian, so a small value
/// also fills a size_t.
struct Property {
    Attribute attribute;
    std::array<int, 2> offsets;
};

constexpr Property properties[] = {{Attribute::SharedPerBlock, {296, 296}},
                                   {Attribute::RegistersPerBlock, {304, 304}},
                                   {Attribute::WarpSize, {308, 308}},
                                   {Attribute::ThreadsPerBlock, {320, 320}},
                                   {Attribute::BlockX, {324, 324}},
                                   {Attribute::BlockY, {328, 328}},
                                   {Attribute::BlockZ, {332, 332}},
                                   {Attribute::GridX, {336, 336}},
                                   {Attribute::GridY, {340, 340}},
                                   {Attribute::GridZ, {344, 344}},
                                   {Attribute::Major, {360, 360}},
                                   {Attribute::Minor, {364, 364}},
                                   {Attribute::Multiprocessors, {388, 384}},
                                   {Attribute::MapsHostMemory, {400, 392}},
                                   {Attribute::PciBus, {584, 568}},
                                   {Attribute::UnifiedAddressing, {604, 588}},
                                   {Attribute::BusWidth, {612, 592}},
                                   {Attribute::L2Size, {616, 596}},
                                   {Attribute::ThreadsPerMultiprocessor, {624, 604}},
                                   {Attribute::SharedPerMultiprocessor, {640, 624}},
                                   {Attribute::RegistersPerMultiprocessor, {648, 632}},
                                   {Attribute::ManagedMemory, {652, 636}},
                                   {Attribute::CooperativeLaunch, {688, 668}},
                                   {Attribute::SharedPerBlockOptIn, {696, 672}},
                                   {Attribute::BlocksPerMultiprocessor, {712, 688}},
                                   {Attribute::RegistersHostMemory, {728, 704}},
                                   {Attribute::ClusterLaunch, {772, 748}}};

enum class Layout : std::uint8_t { Cuda12, Cuda13 };

Status describeDevice(char* description, int device, Layout layout) {
    constexpr int nameLength = 256;
    constexpr int capacityOffset = 288;
    if (!isDevice(device))
        return fail(invalidDevice);
    std::memset(description, 0, layout == Layout::Cuda12 ? 1032 : 1008);
    std::snprintf(description, nameLength, "%s", cardOf(device).name.c_str());
    description[nameLength] = static_cast<char>(device + 1); // the UUID's first byte
    std::memcpy(description + capacityOffset, &cardOf(device).capacity, sizeof(std::size_t));
    for (const Property& property : properties) {
        const int value = attributeOf(device, property.attribute);
        std::memcpy(description + property.offsets[static_cast<int>(layout)], &value, sizeof value);
    }
    return success;
}

/// The start of cudaPointerAttributes.
struct PointerAttributes {
    enum class Type : int { Unregistered, Host, Device, Managed } type;
    int device;
    const void* onDevice;
    const void* onHost;
};

/// The start of cudaFuncAttributes.
struct KernelAttributes {
    std::array<std::size_t, 3> staticBytes{};
    int threadsPerBlock = 1024;
    int registers = 32;
    int ptxVersion = 0;
    int binaryVersion = 0;
    int cacheMode = 0;
    int dynamicSharedBytes = 48 << 10;
};

} // namespace

extern "C" {

Status cudaGetLastError() {
    return std::exchange(lastError, success);
}
Status cudaPeekAtLastError() {
    return lastError;
}
Status cudaDriverGetVersion(int* version) {
    return give(version, driverVersion);
}
Status cudaRuntimeGetVersion(int* version) {
    // The real call would start the driver. The library's name gives the major release, which is what callers test.
    return give(version, ::dlopen("libcudart.so.13", RTLD_LAZY | RTLD_NOLOAD) != nullptr ? 13000 : 12080);
}

Status cudaGetDeviceCount(int* count) {
    return give(count, visibleCards().size());
}
Status cudaGetDevice(int* device) {
    return give(device, currentDevice());
}
Status cudaSetDevice(int device) {
    return isDevice(device) ? give(&currentDevice(), device) : fail(invalidDevice);
}
Status cudaDeviceGetAttribute(int* value, Attribute attribute, int device) {
    return give(value, attributeOf(device, attribute));
}
Status cudaGetDeviceProperties_v2(char* description, int device) {
    return describeDevice(description, device, Layout::Cuda12);
}
Status cudaGetDeviceProperties(char* description, int device) {
    return describeDevice(description, device, Layout::Cuda13);
}
Status cudaDeviceGetPCIBusId(char* text, int length, int device) {
    std::snprintf(text, length, "0000:%02X:00.0", device);
    return success;
}
Status cudaDeviceCanAccessPeer(int* canAccess) {
    return give(canAccess, 1);
}

Status cudaMalloc(void** pointer, std::size_t bytes) {
    return allocateInto(pointer, bytes, Kind::Device);
}
Status cudaMallocManaged(void** pointer, std::size_t bytes) {
    return allocateInto(pointer, bytes, Kind::Managed);
}
Status cudaHostAlloc(void** pointer, std::size_t bytes) {
    return allocateInto(pointer, bytes, Kind::Pinned);
}
Status cudaMallocHost(void** pointer, std::size_t bytes) {
    return allocateInto(pointer, bytes, Kind::Pinned);
}
Status cudaFree(void* pointer) {
    return pointer == nullptr || release(pointer) ? success : fail(invalidValue);
}
Status cudaFreeHost(void* pointer) {
    return cudaFree(pointer);
}
Status cudaHostRegister(void* pointer, std::size_t bytes) {
    setPinned(pointer, bytes, true);
    return success;
}
Status cudaHostUnregister(void* pointer) {
    setPinned(pointer, 0, false);
    return success;
}
Status cudaHostGetDevicePointer(void** onDevice, void* onHost) {
    return give(onDevice, onHost);
}
Status cudaGetSymbolAddress(void** pointer) {
    return give(pointer, newHandle());
}
Status cudaMemGetInfo(std::size_t* free, std::size_t* total) {
    give(free, freeBytesOf(currentDevice()));
    return give(total, cardOf(currentDevice()).capacity);
}
Status cudaPointerGetAttributes(void* attributes, const void* pointer) {
    using Type = PointerAttributes::Type;
    const Block block = blockAt(pointer).value_or(Block{.kind = Kind::Pageable});
    const Type type = block.kind == Kind::Device                            ? Type::Device
                      : block.kind == Kind::Managed                         ? Type::Managed
                      : block.kind == Kind::Pinned || isRegistered(pointer) ? Type::Host
                                                                            : Type::Unregistered;
    return give(static_cast<PointerAttributes*>(attributes),
                PointerAttributes{type, block.device, type == Type::Unregistered ? nullptr : pointer,
                                  type == Type::Device ? nullptr : pointer});
}

Status cudaMemcpy(void* to, const void* from, std::size_t bytes) {
    copySmall(to, from, bytes);
    return success;
}
Status cudaMemcpyAsync(void* to, const void* from, std::size_t bytes) {
    return cudaMemcpy(to, from, bytes);
}

Status cudaFuncGetAttributes(void* attributes) {
    // CUB refuses a version that it was not compiled for. From Ampere on, every build has its generation's first.
    const Card& card = cardOf(currentDevice());
    const int version = card.major * 10 + (card.major < 8 ? card.minor : 0);
    return give(static_cast<KernelAttributes*>(attributes),
                KernelAttributes{.ptxVersion = version, .binaryVersion = version});
}
Status cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks) {
    return give(blocks, 2);
}
Status cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) {
    return give(blocks, 2);
}
Status __cudaGetKernel(Handle* kernel, Handle function) {
    return give(kernel, function);
}
}

} // namespace headroom::null_gpu
