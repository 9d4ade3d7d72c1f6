#include "tests/simulation/fact_sheet.h"

#include "core/engine/predict.h"
#include "tests/support/reference_cases.h"

#include <nlohmann/json.hpp>

namespace headroom::test {
namespace {

TimelinePoint lastPointOf(const Timeline& timeline, Phase phase) {
    Moment last = 0;
    for (const PhaseSpan& span : timeline.spans())
        if (span.phase == phase)
            last = span.end - 1;
    return timeline.at(last);
}

} // namespace

FactSheetRun::FactSheetRun(int gpus, const std::string& strategy, const std::string& training) : gpus_(gpus) {
    Json plan{{"model", {{"preset", "llama-2-7b"}}},
              {"cluster", {{"gpus", Json::array({{{"memory", "400GiB"}, {"count", gpus}}})}}},
              {"training", Json::parse(training)},
              {"strategy", Json::parse(strategy)}};
    plan["training"]["sequence_length"] = 8;
    prediction = predict(planOf(plan));
}

double FactSheetRun::peak(Phase phase) const {
    return static_cast<double>(figuresOf(prediction.devices.front(), phase).peak.tensor.count());
}

double FactSheetRun::endOf(Phase phase, Category category) const {
    return static_cast<double>(lastPointOf(*prediction.devices.front().timeline, phase).bytes[category].count());
}

double FactSheetRun::endOf(Phase phase) const {
    return static_cast<double>(lastPointOf(*prediction.devices.front().timeline, phase).tensor.count());
}

double FactSheetRun::onHost(Phase phase, Category category) const {
    return static_cast<double>(lastPointOf(*prediction.hosts.front().timeline, phase).bytes[category].count()) / gpus_;
}

} // namespace headroom::test
