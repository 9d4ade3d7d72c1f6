#pragma once

#include "runtime/null_gpu/memory.h"

/// What the null GPU tells the dry run's Python side, which fetches it through the headroom* calls in notes.cpp.
namespace headroom::null_gpu {

void noteDevice(int device);
void noteHostAllocation(void* start, std::size_t bytes, Kind kind);
void noteHostRelease(void* start);
void noteHostPinned(void* start, std::size_t bytes);
void noteWorkspace(void* start);
/// A call that cannot be answered without a GPU. Also says so on standard error, once.
void noteUnanswered(const char* call);

} // namespace headroom::null_gpu
