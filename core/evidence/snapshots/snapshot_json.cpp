#include "core/evidence/snapshots/line_up.h"
#include "core/evidence/snapshots/snapshot_report.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom::own_run {
namespace {

constexpr std::size_t allocationsListed = 20;
constexpr int timelinePoints = 200;

Json framesJson(const Snapshot& snapshot, StackId stack) {
    Json frames = Json::array();
    for (const StackFrame& frame : snapshot.stacks->frames(stack))
        frames.push_back({{"filename", frame.file}, {"line", frame.line}, {"name", frame.function}});
    return frames;
}

Json stepsJson(const SnapshotDevice& device, const DevicePrediction* predicted) {
    Json rows = Json::array();
    for (const StepRow& row : compareSteps(device, predicted)) {
        rows.push_back({{"step", row.step},
                        {"phase", nameOf(row.phase)},
                        {"peak_requested_bytes", row.recorded.requested.count()},
                        {"peak_reserved_bytes", row.recorded.reserved.count()}});
        if (row.predicted) {
            rows.back()["predicted_peak_allocated_bytes"] = row.predicted->allocated.count();
            rows.back()["predicted_peak_reserved_bytes"] = row.predicted->reserved.count();
        }
    }
    return rows;
}

Json largestAllocationsJson(const Snapshot& snapshot, const DeviceHistory& history) {
    std::vector<RecordedAllocation> live = history.liveAt(history.peakMoment());
    live.resize(std::min(live.size(), allocationsListed));
    Json rows = Json::array();
    for (const RecordedAllocation& allocation : live)
        rows.push_back({{"bytes", allocation.block.requested.count()},
                        {"address", allocation.block.address},
                        {"origin", snapshot.originOf(allocation)},
                        {"frames", framesJson(snapshot, allocation.block.stack)}});
    return rows;
}

Json segmentsJson(const DeviceHistory& history) {
    Json rows = Json::array();
    for (const RecordedSegment& segment : history.segmentsAt(history.peakMoment())) {
        const Gaps gaps = gapsIn(segment);
        rows.push_back({{"address", segment.address},
                        {"bytes", segment.size.count()},
                        {"blocks", segment.blocks.size()},
                        {"gaps", gaps.count},
                        {"free_bytes", gaps.total.count()},
                        {"largest_gap_bytes", gaps.largest.count()}});
    }
    return rows;
}

Json timelineJson(const DeviceHistory& history) {
    Json points = Json::array();
    for (const Moment moment : history.sample(0, history.length(), timelinePoints))
        points.push_back({{"moment", moment},
                          {"requested_bytes", history.levelAt(moment).requested.count()},
                          {"reserved_bytes", history.levelAt(moment).reserved.count()}});
    return points;
}

Json failureJson(const Snapshot& snapshot, const DeviceHistory& history) {
    if (!history.failure())
        return nullptr;
    const TraceEvent& event = history.eventAt(*history.failure());
    return {{"requested_bytes", event.size.count()},
            {"device_free_bytes", event.deviceFree.count()},
            {"frames", framesJson(snapshot, event.stack)}};
}

Json deviceJson(const Snapshot& snapshot, const SnapshotDevice& device, const DevicePrediction* predicted) {
    const DeviceHistory& history = device.history;
    Json json{{"device", device.index()},
              {"peak_requested_bytes", history.peak().requested.count()},
              {"peak_reserved_bytes", history.peak().reserved.count()},
              {"replayed_peak_reserved_bytes", device.replayedPeakReserved.count()}};
    if (predicted != nullptr) {
        json["predicted_peak_allocated_bytes"] = predicted->peak.allocated.count();
        json["predicted_peak_reserved_bytes"] = predicted->peak.reserved.count();
    }
    json["starts_empty"] = history.startsEmpty();
    json["initial_requested_bytes"] = history.levelAt(0).requested.count();
    json["initial_reserved_bytes"] = history.levelAt(0).reserved.count();
    json["expandable_segments"] = history.recorded().expandable;
    json["out_of_memory"] = failureJson(snapshot, history);
    json["notes"] = snapshotNotes(snapshot, device);
    json["steps"] = stepsJson(device, predicted);
    json["largest_at_peak"] = largestAllocationsJson(snapshot, history);
    json["segments_at_peak"] = segmentsJson(history);
    json["timeline"] = timelineJson(history);
    return json;
}

} // namespace

Json snapshotJson(const Snapshot& snapshot, const Prediction* prediction) {
    Json devices = Json::array();
    for (const SnapshotDevice& device : snapshot.devices)
        devices.push_back(deviceJson(snapshot, device, predictionFor(prediction, device.index())));
    return {{"devices", std::move(devices)}};
}

} // namespace headroom::own_run
