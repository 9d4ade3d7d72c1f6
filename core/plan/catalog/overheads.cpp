// Every figure that cannot be simulated. docs/allocators.md explains them.
#include "core/plan/catalog/overheads.h"

#include <array>

namespace headroom {
namespace {

struct ContextRow {
    ComputeCapability from;
    Bytes bytes;
};

/// A working process's use less PyTorch's reserved bytes, from out-of-memory messages in the GitHub issues named.
constexpr std::array<ContextRow, 5> contextByGeneration{{
    {{0, 0}, 425 * MiB}, // V100: haotian-liu/LLaVA 812
    {{7, 5}, 197 * MiB}, // an 11 GB card: lllyasviel/FramePack 369
    {{8, 0}, 522 * MiB}, // A100: hahnyuan/PB-LLM 3
    {{8, 6}, 504 * MiB}, // RTX 4090: 3DTopia/Phidias-Diffusion 8
    {{9, 0}, 638 * MiB}, // derived: the A100's, times the H100's 132 multiprocessors over its 108
}};

/// One communicator on A100s with NVLink: NVIDIA/nccl 964.
constexpr Bytes ncclForPair = 544 * MiB;
constexpr Bytes ncclForGroup = 688 * MiB;

/// Derived: NCCL's memory is linear in its channels, of which those A100s have 24 and a card on PCIe alone at most 4.
constexpr int nvlinkOverPcieChannels = 6;

bool hasOnlyPcie(ComputeCapability generation) {
    return generation.minor >= 5 || generation.major == 12;
}

/// Measured: resident size of Python on Linux after importing torch 2.13 and transformers 5.17's Trainer.
constexpr Bytes pythonProcess = 681 * MiB;

} // namespace

GpuOverhead overheadOn(const Gpu& gpu, const std::vector<int>& communicatorSizes) {
    GpuOverhead table;
    for (const ContextRow& row : contextByGeneration)
        if (gpu.computeCapability >= row.from)
            table.context = row.bytes;
    for (const int ranks : communicatorSizes)
        if (ranks > 1)
            table.nccl += (ranks == 2 ? ncclForPair : ncclForGroup) /
                          (hasOnlyPcie(gpu.computeCapability) ? nvlinkOverPcieChannels : 1);
    return {gpu.context.value_or(table.context), table.nccl.isZero() ? Bytes() : gpu.nccl.value_or(table.nccl)};
}

Bytes hostProcessOverhead() {
    return pythonProcess;
}

} // namespace headroom
