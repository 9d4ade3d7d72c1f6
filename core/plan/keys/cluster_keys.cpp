#include "core/base/format.h"
#include "core/base/json_text.h"
#include "core/base/spelling.h"
#include "core/plan/catalog/catalog.h"
#include "core/plan/keys/limits.h"
#include "core/plan/keys/plan_keys.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace headroom {
namespace {

Gpu gpuPresetNamed(const Form& form, const std::string& name) {
    if (const Gpu* gpu = findGpuPreset(name))
        return *gpu;
    std::vector<std::string> names;
    for (const Gpu& gpu : gpuPresets())
        names.push_back(gpu.preset);
    const std::string hint = didYouMean(name, names);
    form.refuse("preset", "unknown GPU " + quoteJson(name) +
                              (hint.empty() ? "; see `headroom list gpus`, or give \"memory\" instead" : hint));
    return {};
}

/// As NVIDIA writes it, as a number or as text.
std::optional<ComputeCapability> readComputeCapability(Form& form) {
    constexpr Range<double> range{1, 99};
    const Key key{.name = "compute_capability",
                  .help = "Such as 8.6. Cards below 8.0 have neither bf16 nor FlashAttention.",
                  .alsoAccepts = R"({"type": "string", "pattern": "^[1-9][0-9]?(\\.[0-9])?$"})"};
    const auto value = form.optionalQuotedNumber(key, range);
    if (!value)
        return {};
    const auto tenths = static_cast<int>(std::lround(*value * 10));
    return ComputeCapability{tenths / 10, tenths % 10};
}

void readCard(Form& form, std::vector<Gpu>& gpus) {
    const auto preset = form.optionalText({.name = "preset", .help = "A name from `headroom list gpus`."});
    const auto count =
        form.integer({.name = "count", .help = "How many of this card, in a row."}, 1, limits::gpusPerNode);
    const auto memory = form.optionalSize(
        {.name = "memory", .help = "What PyTorch calls total capacity. It overrides a preset or stands without one."},
        limits::capacity);
    const auto name = form.optionalText({.name = "name", .help = "What to call the card."});
    const auto capability = readComputeCapability(form);
    const auto context = form.optionalSize({.name = "context", .help = "The CUDA context's size, if you measured it."},
                                           limits::overhead);
    const auto nccl = form.optionalSize(
        {.name = "nccl", .help = "NCCL's buffers for all communicators, if you measured them."}, limits::overhead);
    form.finish();
    if (!preset && !memory)
        form.refuse("", R"(needs "preset" or "memory")");

    Gpu gpu = preset ? gpuPresetNamed(form, *preset) : Gpu{.name = "Custom GPU"};
    gpu.name = name.value_or(gpu.name);
    gpu.capacity = memory.value_or(gpu.capacity);
    gpu.capacityIsDerived = gpu.capacityIsDerived && !memory;
    gpu.computeCapability = capability.value_or(gpu.computeCapability);
    gpu.context = context;
    gpu.nccl = nccl;
    if (static_cast<std::int64_t>(gpus.size()) + count <= limits::gpusPerNode.highest)
        gpus.insert(gpus.end(), count, gpu);
    else
        form.refuse("count", fmt::format("{} more would pass the limit of {} GPUs in a node", count,
                                         formatExact(limits::gpusPerNode.highest)));
}

} // namespace

Cluster readCluster(Form& form) {
    Cluster cluster;
    cluster.nodes = static_cast<int>(
        form.integer(keys::nodes,
                     {.label = "Nodes",
                      .help = "Identical machines. More of them make each shard smaller; activations stay the same.",
                      .frameworkName = "torchrun --nnodes"},
                     1, limits::nodes));
    cluster.hostMemory =
        form.optionalSize(keys::hostMemory,
                          {.label = "Host memory",
                           .help = "RAM that the run may use on each node, for loading and offload. If empty, the need "
                                   "is shown without a verdict.",
                           .frameworkName = "free -h, or Slurm's --mem"},
                          limits::capacity);
    cluster.nvme = form.optionalSize(keys::nvme,
                                     {.label = "NVMe space",
                                      .help = "Free space on each node for offload to NVMe. If empty, the need is "
                                              "shown without a verdict.",
                                      .frameworkName = "df -h on nvme_path",
                                      .advanced = true},
                                     limits::capacity);
    std::vector<Form> cards = form.list(keys::gpus, {.help = "One node's cards, in rank order."});
    form.finish();
    for (Form& card : cards)
        readCard(card, cluster.gpus);
    if (cluster.gpus.empty()) {
        form.refuse(keys::gpus, R"(needs at least one card, as in [{"preset": "a100-80gb", "count": 8}])");
        cluster.gpus.emplace_back();
    }
    if (cluster.worldSize() > limits::mostGpus)
        form.refuse(keys::nodes, fmt::format("{} nodes of {} GPUs pass the limit of {} GPUs", cluster.nodes,
                                             cluster.gpusPerNode(), formatExact(limits::mostGpus)));
    return cluster;
}

} // namespace headroom
