// Streams and events. The GPU lags as far as it may: an event completes only once the host has waited for it or for a
// later one. A block that a second stream used is then held longest. Headroom's replay derives the other extreme.
#include "runtime/null_gpu/api.h"

#include <atomic>

namespace headroom::null_gpu {
namespace {

struct Event {
    std::uint64_t turn = 0;
};

std::atomic<std::uint64_t> lastRecorded;
std::atomic<std::uint64_t> lastCompleted;
thread_local bool recordsEvents = false;
thread_local int pollsSinceWork = 0;

Status complete(std::uint64_t turn) {
    for (std::uint64_t known = lastCompleted; known < turn && !lastCompleted.compare_exchange_weak(known, turn);) {
    }
    return success;
}

} // namespace

extern "C" {

Status cudaStreamCreate(Handle* stream) {
    return give(stream, newHandle());
}
Status cudaStreamCreateWithFlags(Handle* stream) {
    return cudaStreamCreate(stream);
}
Status cudaStreamCreateWithPriority(Handle* stream) {
    return cudaStreamCreate(stream);
}
Status cudaStreamGetPriority(Handle /*stream*/, int* priority) {
    return give(priority, 0);
}
Status cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    give(least, 0);
    return give(greatest, -5);
}
Status cudaStreamIsCapturing(Handle /*stream*/, int* status) {
    return give(status, 0);
}
Status cuStreamIsCapturing(Handle /*stream*/, int* status) {
    return give(status, 0);
}
Status cudaStreamGetCaptureInfo(Handle /*stream*/, int* status) {
    return give(status, 0);
}
Status cudaStreamGetCaptureInfo_v2(Handle /*stream*/, int* status) {
    return give(status, 0);
}

Status cudaDeviceSynchronize() {
    return complete(lastRecorded);
}
Status cudaStreamSynchronize() {
    return complete(lastRecorded);
}

Status cudaEventCreate(Handle* event) {
    return give(event, new Event);
}
Status cudaEventCreateWithFlags(Handle* event) {
    return cudaEventCreate(event);
}
Status cudaEventDestroy(Handle event) {
    delete static_cast<Event*>(event);
    return success;
}
Status cudaEventRecord(Handle event) {
    recordsEvents = true;
    pollsSinceWork = 0;
    static_cast<Event*>(event)->turn = ++lastRecorded;
    return success;
}
Status cudaEventRecordWithFlags(Handle event) {
    return cudaEventRecord(event);
}
Status cudaEventSynchronize(Handle event) {
    return complete(static_cast<Event*>(event)->turn);
}
Status cudaEventElapsedTime(float* milliseconds) {
    return give(milliseconds, 10);
}

Status cudaEventQuery(Handle event) {
    constexpr int pollsThatAreAWait = 1000;
    // A thread that records nothing is a watchdog, such as NCCL's. It must not time out, nor move the figures.
    if (!recordsEvents || static_cast<Event*>(event)->turn <= lastCompleted)
        return success;
    return ++pollsSinceWork < pollsThatAreAWait ? notReady : cudaEventSynchronize(event);
}

Status cudaLaunchKernel() {
    pollsSinceWork = 0;
    return success;
}
Status __cudaLaunchKernel() {
    return cudaLaunchKernel();
}

// The work before a callback takes no time, so it is due at once.
Status cudaLaunchHostFunc(Handle /*stream*/, void (*function)(void*), void* argument) {
    function(argument);
    return success;
}
Status cudaStreamAddCallback(Handle stream, void (*function)(Handle, Status, void*), void* argument) {
    function(stream, success, argument);
    return success;
}
}

} // namespace headroom::null_gpu
