#include "core/prediction/host_timeline.h"

#include "core/plan/catalog/overheads.h"
#include "core/prediction/sampling.h"
#include "core/prediction/track.h"
#include "core/trace/pinned_allocator.h"

#include <algorithm>
#include <mutex>

namespace headroom {
namespace {

/// The moments of one phase, which may lie in several spans, counted from zero.
class PhaseClock {
public:
    PhaseClock() = default;
    PhaseClock(const std::vector<PhaseSpan>& spans, Phase phase) {
        for (const PhaseSpan& span : spans) {
            if (span.phase != phase)
                continue;
            begins_.push_back(span.begin);
            firstTicks_.push_back(length_);
            length_ += span.end - span.begin;
        }
    }

    [[nodiscard]] Moment length() const { return length_; }
    [[nodiscard]] Moment tickOf(Moment moment) const { return translate(moment, begins_, firstTicks_); }
    [[nodiscard]] Moment momentOf(Moment tick) const { return translate(tick, firstTicks_, begins_); }

private:
    static Moment translate(Moment value, const std::vector<Moment>& from, const std::vector<Moment>& to) {
        const auto span = std::upper_bound(from.begin(), from.end(), value) - from.begin() - 1;
        return to[span] + value - from[span];
    }

    std::vector<Moment> begins_;
    std::vector<Moment> firstTicks_;
    Moment length_ = 0;
};

/// One phase of one process, or of the common axis.
struct PhaseCourse {
    PhaseClock clock;
    Moment peakTick = 0;
};

/// The tick of `to` that keeps pace with a tick of `from`: starts, peaks and ends coincide.
Moment keepPace(Moment tick, const PhaseCourse& from, const PhaseCourse& to) {
    if (tick == from.peakTick)
        return to.peakTick;
    if (tick < from.peakTick)
        return tick * to.peakTick / from.peakTick;
    return to.peakTick +
           (tick - from.peakTick) * (to.clock.length() - 1 - to.peakTick) / (from.clock.length() - 1 - from.peakTick);
}

class HostTimeline final : public Timeline {
public:
    HostTimeline(std::vector<HostTenant> tenants, Phase peakPhase)
        : tenants_(std::move(tenants)), courses_(tenants_.size()), peakPhase_(peakPhase) {
        std::stable_sort(tenants_.begin(), tenants_.end(), [](const HostTenant& a, const HostTenant& b) {
            return a.ledger->events().size() > b.ledger->events().size();
        });
        for (std::size_t index = 0; index < tenants_.size(); ++index)
            addToAxis(index);
        Moment next = 0;
        for (PhaseSpan& span : spans_) {
            span = {span.phase, next, next + span.end - span.begin};
            next = span.end;
        }
        for (const Phase phase : allPhases)
            axis_[phase].clock = PhaseClock(spans_, phase);
    }

    [[nodiscard]] Moment length() const override { return spans_.empty() ? 0 : spans_.back().end; }
    [[nodiscard]] std::vector<PhaseSpan> spans() const override { return spans_; }

    [[nodiscard]] Moment peakMoment() const override {
        return spans_.empty() ? 0 : axis_[peakPhase_].clock.momentOf(axis_[peakPhase_].peakTick);
    }

    [[nodiscard]] std::vector<TimelinePoint> sample(Moment begin, Moment end, int limit) const override {
        return sampleExtremes(*this, begin, end, limit, [&](Moment moment) {
            Level sum;
            forEachTenant(moment, [&](const Track& track, Moment own, const HostTenant& tenant) {
                const int copies = tenant.copies;
                sum.allocated += track.levelAt(own).allocated * copies;
                sum.reserved += track.levelAt(own).reserved * copies;
            });
            return sum;
        });
    }

    [[nodiscard]] TimelinePoint at(Moment moment) const override {
        TimelinePoint point{.moment = within(moment), .phase = phaseAt(within(moment))};
        forEachTenant(point.moment, [&](const Track& track, Moment own, const HostTenant& tenant) {
            const int copies = tenant.copies;
            const Usage usage = track.usageAt(own);
            const Level level = track.levelAt(own);
            const Breakdown bytes = hostBreakdown(usage, level);
            for (const Category category : allCategories)
                point.bytes[category] += bytes[category] * copies;
            point.bytes[Category::Context] += hostProcessOverhead() * copies;
            point.tensor += usage.tensor * copies;
            point.allocated += level.allocated * copies;
            point.reserved += level.reserved * copies;
        });
        return point;
    }

    [[nodiscard]] std::vector<LiveAllocation> liveAt(Moment moment) const override {
        std::vector<LiveAllocation> rows;
        LiveAllocation overhead{.category = Category::Context, .tensor = "Python and its libraries", .copies = 0};
        LiveAllocation cache{.category = Category::AllocatorCache, .tensor = "cached pinned blocks", .pinned = true};
        forEachTenant(within(moment), [&](const Track& track, Moment own, const HostTenant& tenant) {
            const int copies = tenant.copies;
            for (const Allocation* allocation : track.liveAt(own)) {
                const bool isRounded = allocation->place.memory == Memory::Pinned;
                const Bytes held = isRounded ? PinnedAllocator::rounded(allocation->bytes) : allocation->bytes;
                appendRows(rows, *allocation, held, copies, *tenant.ledger);
            }
            overhead.copies += copies;
            cache.bytes += (track.levelAt(own).reserved - track.levelAt(own).allocated) * copies;
        });
        overhead.bytes = hostProcessOverhead() * overhead.copies;
        rows.insert(rows.end(), {overhead, cache});
        sortRows(rows);
        return rows;
    }

private:
    /// Each phase of the common axis is laid out as in the first process that enters it.
    void addToAxis(std::size_t tenant) {
        const HostReplay& replay = *tenants_[tenant].replay;
        ByPhase<bool> isKnown;
        for (const PhaseSpan& span : spans_)
            isKnown[span.phase] = true;
        for (const Phase phase : allPhases) {
            if (!replay.enters[phase])
                continue;
            PhaseCourse& course = courses_[tenant][phase];
            course.clock = PhaseClock(replay.spans, phase);
            course.peakTick = course.clock.tickOf(std::max<Moment>(replay.phases[phase].peakMoment, 0));
            if (isKnown[phase])
                continue;
            axis_[phase].peakTick = course.peakTick;
            const auto isLater = [&](const PhaseSpan& span) { return span.phase > phase; };
            if (tenant > 0)
                spans_.insert(std::find_if(spans_.begin(), spans_.end(), isLater), {phase, 0, course.clock.length()});
        }
        if (tenant == 0)
            spans_ = replay.spans;
    }

    [[nodiscard]] Moment within(Moment moment) const { return std::min(std::max<Moment>(moment, 0), length() - 1); }

    [[nodiscard]] Phase phaseAt(Moment moment) const {
        const auto span = std::partition_point(spans_.begin(), spans_.end(),
                                               [&](const PhaseSpan& other) { return other.end <= moment; });
        return span == spans_.end() ? Phase::Load : span->phase;
    }

    /// Calls visit(track, the process's own moment, tenant).
    template <class Visit>
    void forEachTenant(Moment moment, const Visit& visit) const {
        std::call_once(recorded_, [this] { record(); });
        const Phase phase = phaseAt(moment);
        for (std::size_t index = 0; index < tenants_.size(); ++index) {
            const HostReplay& replay = *tenants_[index].replay;
            const PhaseCourse& course = courses_[index][phase];
            const Moment own =
                replay.enters[phase]
                    ? course.clock.momentOf(keepPace(axis_[phase].clock.tickOf(moment), axis_[phase], course))
                    : replay.phases[phase].peakMoment;
            visit(tracks_[index], own, tenants_[index]);
        }
    }

    void record() const {
        for (const HostTenant& tenant : tenants_) {
            std::vector<Level> levels;
            replayHost(*tenant.ledger, &levels);
            tracks_.emplace_back(tenant.ledger, Place::host(), std::move(levels));
        }
    }

    std::vector<HostTenant> tenants_;

    std::vector<ByPhase<PhaseCourse>> courses_; ///< by tenant
    std::vector<PhaseSpan> spans_;
    ByPhase<PhaseCourse> axis_;
    Phase peakPhase_;
    mutable std::once_flag recorded_;
    mutable std::vector<Track> tracks_;
};

} // namespace

std::shared_ptr<const Timeline> makeHostTimeline(std::vector<HostTenant> tenants, Phase peakPhase) {
    return std::make_shared<HostTimeline>(std::move(tenants), peakPhase);
}

} // namespace headroom
