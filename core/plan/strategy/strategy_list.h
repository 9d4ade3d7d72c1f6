#pragma once

#include "core/plan/strategy/apex_options.h"
#include "core/plan/strategy/colossalai_options.h"
#include "core/plan/strategy/deepspeed_options.h"
#include "core/plan/strategy/device_map_options.h"
#include "core/plan/strategy/megatron_options.h"
#include "core/plan/strategy/pytorch_options.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace headroom {

template <class... Options>
struct StrategyList {
    static constexpr std::array<std::string_view, sizeof...(Options)> names{Options::name...};

    /// A room's table: what `describe` gives for each strategy's tag, in the list's order.
    template <class Describe>
    static auto table(Describe describe) {
        return std::array{describe(StrategyTag<Options>())...};
    }

    /// The row of a strategy in such a table.
    static std::size_t rowOf(std::string_view name) {
        const auto row = static_cast<std::size_t>(std::find(names.begin(), names.end(), name) - names.begin());
        if (row == names.size())
            throw std::logic_error("no strategy is named " + std::string(name));
        return row;
    }
};

/// Every strategy, in display order. This is the only list of them.
///
/// A room that treats strategies differently builds a table from this list. It calls one function for each strategy,
/// such as `whatIfOf(StrategyTag<DdpOptions>)`, which that strategy's file in the room defines. The build declares the
/// ones that it finds (packaging/cmake/StrategyDescriptors.cmake), so a table with one missing does not compile.
using Strategies = StrategyList<SingleOptions, DdpOptions, DeepSpeedOptions, Fsdp1Options, Fsdp2Options,
                                DeviceMapOptions, MegatronOptions, LowLevelZeroOptions, GeminiOptions, ApexOptions>;

} // namespace headroom
