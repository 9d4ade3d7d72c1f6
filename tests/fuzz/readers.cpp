#include "tests/fuzz/readers.h"

#include "core/base/size_text.h"
#include "core/configs/importing/gpu_list.h"
#include "core/configs/importing/import.h"
#include "core/configs/importing/syntax/launch_line.h"
#include "core/evidence/logs/log_report.h"
#include "core/evidence/snapshots/snapshot_report.h"
#include "core/plan/plan_document.h"
#include "core/prediction/predict_trace.h"
#include "core/trace/trace_file.h"

#include <nlohmann/json.hpp>

namespace headroom::test {
namespace {

void readPlan(std::string_view bytes) {
    (void)PlanDocument::parse(bytes).resolve();
}

void readSizes(std::string_view bytes) {
    (void)parseSize(bytes);
    (void)parseNumber(bytes);
    (void)parseGpuList(std::string(bytes));
}

void readConfig(std::string_view bytes) {
    (void)importPlan({.pasted = std::string(bytes), .model = "gpt2", .gpus = "4xa100-40gb"});
}

void readLaunchLine(std::string_view bytes) {
    (void)parseLaunchLine(bytes);
}

void readLog(std::string_view bytes) {
    (void)logJson(own_run::explainLog(own_run::readRunLog(bytes), nullptr));
}

void readPickle(std::string_view bytes) {
    const own_run::Snapshot snapshot = own_run::parseSnapshot(std::string(bytes));
    (void)snapshotText(snapshot);
    (void)snapshotJson(snapshot);
    (void)predictFrom(snapshot.trace());
}

void readTrace(std::string_view bytes) {
    const Prediction prediction = predictFrom(parseTrace(bytes));
    for (const DevicePrediction& device : prediction.devices)
        (void)device.timeline->liveAt(device.timeline->peakMoment());
    for (const HostPrediction& host : prediction.hosts)
        (void)host.timeline->sample(0, host.timeline->length(), 50);
}

} // namespace

const std::map<std::string, Reader>& readers() {
    static const std::map<std::string, Reader> all{
        {"plans", readPlan}, {"sizes", readSizes},    {"configs", readConfig}, {"launch_lines", readLaunchLine},
        {"logs", readLog},   {"pickles", readPickle}, {"traces", readTrace}};
    return all;
}

} // namespace headroom::test
