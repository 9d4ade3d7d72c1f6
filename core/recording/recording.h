#pragma once

#include "core/base/allocator_options.h"
#include "core/base/quantities.h"
#include "core/recording/call_stacks.h"

#include <array>
#include <memory>
#include <vector>

namespace headroom::own_run {

/// No request, block or segment of a snapshot may be larger.
inline constexpr Bytes largestRecordedSize = 1024 * GiB;

struct TraceEvent {
    enum class Action : std::uint8_t {
        Allocate,
        Free, ///< once the block can be used again
        Reserve,
        Release,
        OutOfMemory,
    };

    Action action = Action::Allocate;
    int stream = 0; ///< numbered from zero; a private pool counts as a stream of its own
    StackId stack = StackId::Empty;
    std::int64_t address = 0;
    Bytes size;
    Bytes deviceFree; ///< when it ran out of memory
    std::int64_t microseconds = 0;
};

struct RecordedBlock {
    std::int64_t address = 0;
    Bytes size;
    Bytes requested;
    StackId stack = StackId::Empty;
};

struct RecordedSegment {
    std::int64_t address = 0;
    Bytes size;
    int stream = 0;
    bool isSmall = false;
    std::vector<RecordedBlock> blocks; ///< those in use, by address
};

/// The stretch of time in which an optimizer's step ran.
struct OptimizerMark {
    std::int64_t begin = 0;
    std::int64_t end = 0;
};

struct RecordedDevice {
    int index = 0;
    bool expandable = false;
    std::vector<TraceEvent> trace;
    std::vector<RecordedSegment> segments; ///< when the snapshot was taken
};

/// What a snapshot file says, whichever release of PyTorch wrote it.
struct Recording {
    std::vector<RecordedDevice> devices;
    std::shared_ptr<const CallStacks> stacks;
    std::optional<Bytes> maxSplitSize;
    std::array<std::int64_t, 16> roundingDivisions{}; ///< roundup_power2_divisions, from 1 MiB upwards
    std::vector<OptimizerMark> optimizerSteps;        ///< by time
};

} // namespace headroom::own_run
