#include "core/plan/keys/limits.h"
#include "core/plan/strategy/deepspeed_keys.h"

#include <fmt/core.h>

namespace headroom {
namespace {

constexpr Range<std::int64_t> bufferCounts{0, 1 << 16};

bool readLegacyOffload(Form& zero, std::string_view legacy, std::string_view current) {
    const bool wanted = zero.flag({legacy}, false);
    if (zero.has(legacy) && zero.has(current))
        zero.refuse(legacy, fmt::format("DeepSpeed refuses this old key beside {}; remove one", current));
    return wanted;
}

void readOptimizerOffload(Form& zero, bool pinsByDefault, DeepSpeedOptions& options) {
    OptimizerOffload& offload = options.optimizerOffload;
    const bool legacy = readLegacyOffload(zero, "cpu_offload", "offload_optimizer");
    Form form = zero.section(keys::deepspeed::optimizerOffload, {.group = SettingGroup::Offload});
    offload.device =
        form.choice(keys::deepspeed::optimizerDevice,
                    {.label = "Optimizer on",
                     .help = "Moves master weights, Adam's moments and the reduced gradients off the GPUs: about "
                             "16 bytes a parameter. NVMe needs stage 3.",
                     .frameworkName = "offload_optimizer.device",
                     .applies = options.stage > 0},
                    legacy ? OffloadDevice::Cpu : OffloadDevice::None);
    const bool offloads = options.stage > 0 && offload.device != OffloadDevice::None;
    offload.pinMemory = form.flag(keys::deepspeed::pinsOptimizer,
                                  {.label = "Pin optimizer memory",
                                   .help = "Page-locks the host buffers for faster copies. They can then never be "
                                           "swapped out.",
                                   .frameworkName = "offload_optimizer.pin_memory",
                                   .applies = offloads},
                                  pinsByDefault);
    offload.ratio = form.number({.name = "ratio",
                                 .label = "Share offloaded",
                                 .help = "The share of the optimizer's sub-groups that leaves the GPU. The rest stay.",
                                 .frameworkName = "offload_optimizer.ratio",
                                 .advanced = true,
                                 .applies = (offloads && options.stage == 3) || form.has("ratio")},
                                offload.ratio, {0, 1});
    offload.bufferCount = static_cast<int>(
        form.integer({.name = "buffer_count",
                      .label = "Optimizer swap buffers",
                      .help = "Pinned host buffers for swapping, each as large as a sub-group in fp32.",
                      .frameworkName = "offload_optimizer.buffer_count",
                      .advanced = true,
                      .applies = offloads && offload.device == OffloadDevice::Nvme},
                     offload.bufferCount, bufferCounts));
    form.unsupported("super_offload", "SuperOffload");
    form.ignore("nvme_path pipeline_read pipeline_write fast_init cpuadam_cores_perc");
    form.finish();
    if (offload.ratio < 1 && options.stage != 3)
        form.refuse("ratio", fmt::format("DeepSpeed takes {} only in stage 3; below that it must be 1", offload.ratio));
}

void readParameterSwap(Form& form, bool applies, ParameterOffload& offload) {
    offload.bufferCount =
        static_cast<int>(form.integer({.name = "buffer_count",
                                       .label = "Parameter swap buffers",
                                       .help = "Pinned host buffers that weights pass through on their way from NVMe.",
                                       .frameworkName = "offload_param.buffer_count",
                                       .advanced = true,
                                       .applies = applies},
                                      offload.bufferCount, bufferCounts));
    offload.bufferSize = Elements(form.integer(keys::deepspeed::swapBufferSize,
                                               {.label = "Swap buffer size",
                                                .help = "Elements in each of those buffers. One must hold a rank's "
                                                        "share of the largest tensor.",
                                                .frameworkName = "offload_param.buffer_size",
                                                .advanced = true,
                                                .applies = applies},
                                               offload.bufferSize.count(), limits::elements));
    offload.maxInCpu = Elements(form.integer({.name = "max_in_cpu",
                                              .label = "Parameters kept in RAM",
                                              .help = "Weight elements that each rank keeps in host memory rather "
                                                      "than on NVMe.",
                                              .frameworkName = "offload_param.max_in_cpu",
                                              .advanced = true,
                                              .applies = applies},
                                             offload.maxInCpu.count(), limits::elements));
}

void readParameterOffload(Form& zero, bool pinsByDefault, DeepSpeedOptions& options) {
    ParameterOffload& offload = options.parameterOffload;
    const bool legacy = readLegacyOffload(zero, "cpu_offload_param", "offload_param");
    Form form = zero.section(keys::deepspeed::parameterOffload,
                             {.group = SettingGroup::Offload, .applies = options.stage == 3});
    offload.device = form.choice(keys::deepspeed::parameterDevice,
                                 {.label = "Parameters on",
                                  .help = "Moves each rank's shard of the weights off its GPU, which then holds "
                                          "only the weights in use.",
                                  .frameworkName = "offload_param.device"},
                                 legacy ? OffloadDevice::Cpu : OffloadDevice::None);
    offload.pinMemory = form.flag(keys::deepspeed::pinsParameters,
                                  {.label = "Pin parameter memory",
                                   .help = "Page-locks the offloaded weights for faster copies. They can then never "
                                           "be swapped out.",
                                   .frameworkName = "offload_param.pin_memory",
                                   .applies = offload.device != OffloadDevice::None},
                                  pinsByDefault);
    readParameterSwap(form, offload.device == OffloadDevice::Nvme, offload);
    form.ignore("nvme_path");
    form.finish();
}

/// DeepSpeed accepts offload settings in stages that cannot use them.
void dropIdleOffload(Plan& plan, DeepSpeedOptions& options) {
    const auto replace = [&](OffloadDevice& device, OffloadDevice actual, const char* message) {
        device = actual;
        plan.findings.push_back({"ignored_setting", Severity::Warning, message});
    };
    if (options.stage < 3 && options.parameterOffload.device != OffloadDevice::None)
        replace(options.parameterOffload.device, OffloadDevice::None,
                "offload_param has no effect below ZeRO stage 3: the weights stay on the GPUs.");
    if (options.stage == 0 && options.optimizerOffload.device != OffloadDevice::None)
        replace(options.optimizerOffload.device, OffloadDevice::None,
                "offload_optimizer needs ZeRO stage 1 or above: the figures are for an optimizer on the GPUs.");
    if (options.stage < 3 && options.optimizerOffload.device == OffloadDevice::Nvme)
        replace(options.optimizerOffload.device, OffloadDevice::Cpu,
                "Only ZeRO stage 3 offloads to NVMe: in this stage the optimizer goes to host memory.");
}

} // namespace

void readZeroOffload(Form& zero, Plan& plan, DeepSpeedOptions& options) {
    const bool pinsByDefault = !plan.versions.has(Behaviour::OffloadUnpinnedByDefault);
    readOptimizerOffload(zero, pinsByDefault, options);
    readParameterOffload(zero, pinsByDefault, options);
    zero.ignore("cpu_offload_use_pin_memory");
    dropIdleOffload(plan, options);
}

} // namespace headroom
