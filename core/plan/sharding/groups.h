#pragma once

#include "core/plan/plan.h"

#include <span>
#include <vector>

namespace headroom {

// How frameworks group whole parameters.

/// The type in which the framework holds a parameter.
DType storedTypeOf(const Plan& plan, ParameterId parameter);

/// What from_pretrained counts for it: nothing for an adapter, and no scales for a quantised weight.
Bytes loadedBytesOf(const Plan& plan, ParameterId parameter);

struct ParameterGroup {
    std::vector<ParameterId> parameters;
    Elements elements;
    DType type = DType::Fp32;
};

/// DDP's compute_bucket_assignment_by_size: tensors of one type, and a bucket closes once it reaches its cap.
std::vector<ParameterGroup> fillDdpBuckets(const Plan& plan, std::span<const ParameterId> order, Bytes firstCap,
                                           Bytes cap);
/// With the plan's caps.
std::vector<ParameterGroup> fillDdpBuckets(const Plan& plan, std::span<const ParameterId> order);

/// ZeRO-3's _create_fp16_sub_groups: a group closes once it reaches the size, so it can overshoot.
/// Its elements are one rank's.
std::vector<ParameterGroup> makeSubGroups(const Plan& plan);

/// What FSDP gathers and reduces together: each block, and then the root with all the rest.
struct FsdpUnits {
    /// PEFT's wrapping policy gives each adapter a unit of its own.
    explicit FsdpUnits(const Architecture& model, bool wrapsAdapters = false);
    static FsdpUnits rootAlone(const Architecture& model);

    std::vector<ModuleId> modules;
    std::vector<std::vector<ParameterId>> parameters;
    std::vector<int> unitOfModule; ///< negative for a module that is no unit
};

/// Where each of a unit's parameters starts in FSDP1's flat tensor, and then where the last one ends.
std::vector<Elements> flatOffsets(const Architecture& model, std::span<const ParameterId> parameters, bool aligned,
                                  DType computeType);

/// bitsandbytes replaces linear layers. Since transformers 5, experts are one plain parameter instead.
bool isQuantizable(const Plan& plan, const Architecture& model, ParameterId parameter);

} // namespace headroom
