#include "core/whatif/explore/outcome.h"

#include "core/base/format.h"
#include "core/engine/trial.h"
#include "core/prediction/text/headline.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {

double Outcome::fullness() const {
    return std::max(ratio(peak.total, capacity), hostCapacity ? ratio(hostPeak, *hostCapacity) : 0);
}

Outcome outcomeOf(const Prediction& prediction) {
    const DevicePrediction& device = fullestDevice(prediction);
    const HostPrediction& host = fullestHost(prediction);
    return {.verdict = prediction.verdict,
            .gpuVerdict = device.verdict,
            .peak = device.peak,
            .inUse = device.inUse(),
            .capacity = device.capacity,
            .peakPhase = device.peakPhase,
            .hostPeak = host.peak,
            .hostCapacity = host.capacity,
            .hostVerdict = host.verdict,
            .unchecked = uncheckedSubjects(prediction)};
}

std::string outcomeText(const Outcome& outcome) {
    return fmt::format("{}: {} of {} {}, with {} in use and the rest cached; host {}{}",
                       verdictText(outcome.verdict, outcome.unchecked), formatBytes(outcome.peak.total),
                       formatBytes(outcome.capacity), during(outcome.peakPhase), formatBytes(outcome.inUse),
                       formatBytes(outcome.hostPeak),
                       outcome.hostCapacity ? " of " + formatBytes(*outcome.hostCapacity) : "");
}

Json outcomeJson(const Outcome& outcome) {
    return {{"verdict", nameOf(outcome.verdict)},
            {"capacity_bytes", outcome.capacity.count()},
            {"peak_phase", nameOf(outcome.peakPhase)},
            {"peak_tensor_bytes", outcome.peak.tensor.count()},
            {"peak_allocated_bytes", outcome.peak.allocated.count()},
            {"peak_reserved_bytes", outcome.peak.reserved.count()},
            {"peak_total_bytes", outcome.peak.total.count()},
            {"headroom_bytes", outcome.headroom().count()},
            {"host_peak_bytes", outcome.hostPeak.count()},
            {"host_verdict", outcome.hostVerdict ? Json(nameOf(*outcome.hostVerdict)) : Json()},
            {"unchecked", outcome.unchecked.empty() ? Json() : Json(outcome.unchecked)}};
}

} // namespace headroom
