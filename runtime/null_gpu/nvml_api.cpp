// NVML, which PyTorch and DeepSpeed ask for the cards and their memory. libnvidia-ml.so.1 is a link to this library.
#include "runtime/null_gpu/cards.h"
#include "runtime/null_gpu/memory.h"

#include <cstdio>
#include <cstdlib>

namespace headroom::null_gpu {
namespace {

constexpr Status nvmlInvalidArgument = 2;
constexpr Status nvmlNotSupported = 3;

} // namespace

struct NvmlMemory {
    std::uint64_t total;
    std::uint64_t free;
    std::uint64_t used;
};

extern "C" {

Status nvmlDeviceGetCount_v2(unsigned* count) {
    return give(count, nodeCards().size());
}
Status nvmlDeviceGetHandleByIndex_v2(unsigned index, const Card** card) {
    return index < nodeCards().size() ? give(card, &nodeCards()[index]) : nvmlInvalidArgument;
}
Status nvmlDeviceGetHandleByPciBusId_v2(const char* address, const Card** card) {
    unsigned bus = 0;
    return std::sscanf(address, "%*x:%x", &bus) == 1 ? nvmlDeviceGetHandleByIndex_v2(bus, card) : nvmlInvalidArgument;
}
Status nvmlDeviceGetName(const Card* card, char* name, unsigned length) {
    std::snprintf(name, length, "%s", card->name.c_str());
    return success;
}
Status nvmlDeviceGetUUID(const Card* card, char* text, unsigned length) {
    std::snprintf(text, length, "GPU-%02tx000000-0000-0000-0000-000000000000", card - nodeCards().data() + 1);
    return success;
}
Status nvmlDeviceGetCudaComputeCapability(const Card* card, int* major, int* minor) {
    give(major, card->major);
    return give(minor, card->minor);
}
Status nvmlDeviceGetMemoryInfo(const Card* card, NvmlMemory* memory) {
    const std::size_t free = freeBytesOf(static_cast<int>(card - nodeCards().data()));
    return give(memory, NvmlMemory{card->capacity, free, card->capacity - free});
}
Status nvmlDeviceGetComputeRunningProcesses(const Card* /*card*/, unsigned* count) {
    return give(count, 0);
}
Status nvmlSystemGetCudaDriverVersion_v2(int* version) {
    return give(version, driverVersion);
}
const char* nvmlErrorString() {
    return "not known to the null GPU";
}

Status nvmlDeviceGetNvLinkRemoteDeviceType() {
    return nvmlNotSupported;
}
Status nvmlDeviceGetNvLinkRemotePciInfo_v2() {
    return nvmlNotSupported;
}
/// No fabric: the caller has zeroed the structure.
Status nvmlDeviceGetGpuFabricInfoV() {
    return success;
}
}

} // namespace headroom::null_gpu
