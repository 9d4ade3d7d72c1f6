#include "core/base/format.h"
#include "core/whatif/advice/advisor.h"
#include "core/whatif/strategies/strategy_whatif.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

/// PyTorch's pinned blocks, as they stand when a step ends.
void adviseOnPinning(Advisor& advisor) {
    const HostPrediction& host = advisor.host;
    if (host.pinned < GiB)
        return;
    Bytes lost;
    for (const PhaseSpan& span : host.timeline->spans())
        if (span.phase == Phase::Optimizer)
            for (const LiveAllocation& row : host.timeline->liveAt(span.end - 1))
                lost += row.pinned && row.category == Category::Padding ? row.bytes : Bytes();
    if (lost < host.pinned / 20)
        return;
    advisor.findings.push_back(
        {.id = "pinned_rounding",
         .severity = host.verdict.value_or(Verdict::Fits) == Verdict::Fits ? Severity::Note : Severity::Warning,
         .message = fmt::format("PyTorch rounds each pinned block up to a power of two, which leaves {} of the host's "
                                "{} of pinned memory empty.",
                                formatBytes(lost), formatBytes(host.pinned)),
         .bytes = lost,
         .fix = advisor.bestOf({savers::unpinnedMemory}, true)});
}

} // namespace

std::vector<std::int64_t> mostPromising(std::vector<PaddedSize> layouts, double current) {
    const Elements least =
        std::min_element(layouts.begin(), layouts.end(), [](const PaddedSize& a, const PaddedSize& b) {
            return a.total < b.total;
        })->total;
    const auto key = [&](const PaddedSize& layout) {
        return std::pair(std::floor(100 * (ratio(layout.total, least) - 1)),
                         std::abs(std::log(static_cast<double>(layout.value) / std::max(current, 1.0))));
    };
    std::stable_sort(layouts.begin(), layouts.end(),
                     [&](const PaddedSize& a, const PaddedSize& b) { return key(a) < key(b); });
    std::vector<std::int64_t> values;
    for (std::size_t index = 0; index < std::min<std::size_t>(layouts.size(), 3); ++index)
        values.push_back(layouts[index].value);
    return values;
}

void adviseOnPadding(Advisor& advisor) {
    whatIfOf(advisor.plan).adviseOnLayout(advisor);
    adviseOnPinning(advisor);
}

} // namespace headroom
