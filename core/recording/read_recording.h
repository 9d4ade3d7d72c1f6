#pragma once

#include "core/recording/pickle.h"
#include "core/recording/recording.h"

namespace headroom::own_run {

/// Throws InputError, naming the entry, if the pickle is not laid out as any release of PyTorch lays out a snapshot.
Recording readRecording(const Pickle& pickle, const ProgressHook& progress = {});

} // namespace headroom::own_run
