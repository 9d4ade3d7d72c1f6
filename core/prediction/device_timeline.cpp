#include "core/prediction/device_timeline.h"

#include "core/prediction/sampling.h"
#include "core/prediction/track.h"

#include <mutex>

namespace headroom {
namespace {

class DeviceTimeline final : public Timeline {
public:
    DeviceTimeline(DeviceSetting setting, Moment peakMoment, Bytes mostReserved)
        : setting_(std::move(setting)), peakMoment_(peakMoment), mostReserved_(mostReserved) {}

    [[nodiscard]] Moment length() const override { return static_cast<Moment>(setting_.ledger->events().size()); }
    [[nodiscard]] Moment peakMoment() const override { return peakMoment_; }
    [[nodiscard]] std::vector<PhaseSpan> spans() const override { return spansOf(*setting_.ledger); }

    [[nodiscard]] std::vector<TimelinePoint> sample(Moment begin, Moment end, int limit) const override {
        const Track& recorded = track();
        return sampleExtremes(*this, begin, end, limit, [&](Moment moment) { return recorded.levelAt(moment); });
    }

    [[nodiscard]] TimelinePoint at(Moment moment) const override {
        moment = within(moment);
        const Usage usage = track().usageAt(moment);
        const Level level = track().levelAt(moment);
        const Phase phase = moment < 0 ? Phase::Load : setting_.ledger->events()[moment].phase;
        TimelinePoint point{moment, phase, usage.bytes, usage.tensor, level.allocated, level.reserved};
        point.bytes[Category::AllocatorCache] += level.reserved - usage.bytes.total();
        point.bytes[Category::Context] += setting_.overhead.context;
        point.bytes[Category::Nccl] += setting_.overhead.nccl;
        return point;
    }

    [[nodiscard]] std::vector<LiveAllocation> liveAt(Moment moment) const override {
        moment = within(moment);
        std::vector<LiveAllocation> rows;
        for (const Allocation* allocation : track().liveAt(moment))
            appendRows(rows, *allocation, allocation->bytes, 1, *setting_.ledger);
        const Bytes cache = track().levelAt(moment).reserved - track().usageAt(moment).bytes.total();
        rows.push_back({.category = Category::Context, .tensor = "CUDA context", .bytes = setting_.overhead.context});
        rows.push_back({.category = Category::Nccl, .tensor = "NCCL buffers", .bytes = setting_.overhead.nccl});
        rows.push_back({.category = Category::AllocatorCache, .tensor = "cached blocks and rounding", .bytes = cache});
        sortRows(rows);
        return rows;
    }

private:
    [[nodiscard]] Moment within(Moment moment) const { return std::min(std::max<Moment>(moment, 0), length() - 1); }

    const Track& track() const {
        std::call_once(recorded_, [this] {
            std::vector<Level> levels;
            replayDevice(setting_, setting_.limit(), &levels);
            for (Level& level : levels)
                level.reserved = std::max(level.allocated, std::min(level.reserved, mostReserved_));
            track_.emplace(setting_.ledger, setting_.place, std::move(levels));
        });
        return *track_;
    }

    DeviceSetting setting_;
    Moment peakMoment_;
    Bytes mostReserved_;
    mutable std::once_flag recorded_;
    mutable std::optional<Track> track_;
};

} // namespace

std::shared_ptr<const Timeline> makeDeviceTimeline(DeviceSetting setting, Moment peakMoment, Bytes mostReserved) {
    return std::make_shared<DeviceTimeline>(std::move(setting), peakMoment, mostReserved);
}

} // namespace headroom
