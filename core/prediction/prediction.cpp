#include "core/prediction/prediction.h"

#include <algorithm>

namespace headroom {

double fullnessOf(const DevicePrediction& device) {
    return ratio(device.peak.total, device.capacity);
}

const DevicePrediction& fullestDevice(const Prediction& prediction) {
    return *std::max_element(prediction.devices.begin(), prediction.devices.end(), [](const auto& a, const auto& b) {
        return std::pair(a.verdict, fullnessOf(a)) < std::pair(b.verdict, fullnessOf(b));
    });
}

const HostPrediction& fullestHost(const Prediction& prediction) {
    static const HostPrediction none;
    if (prediction.hosts.empty())
        return none;
    return *std::max_element(prediction.hosts.begin(), prediction.hosts.end(),
                             [](const auto& a, const auto& b) { return a.peak < b.peak; });
}

} // namespace headroom
