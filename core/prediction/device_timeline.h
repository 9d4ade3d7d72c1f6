#pragma once

#include "core/prediction/device_replay.h"

namespace headroom {

/// Costs nothing until it is first read: sweeps and searches never look at their timelines.
std::shared_ptr<const Timeline> makeDeviceTimeline(DeviceSetting setting, Moment peakMoment, Bytes mostReserved);

} // namespace headroom
