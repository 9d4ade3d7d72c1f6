#include "core/recording/read_recording.h"

#include "core/base/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

namespace headroom::own_run {
namespace {

using Value = Pickle::Value;
using Kind = Pickle::Kind;

constexpr std::int64_t highestAddress = std::int64_t{1} << 62;
constexpr std::int64_t mostDevices = 1024;
constexpr std::size_t mostStreams = 4096;

std::optional<TraceEvent::Action> actionNamed(std::string_view name) {
    if (name == "alloc")
        return TraceEvent::Action::Allocate;
    if (name == "free_completed" || name == "free")
        return TraceEvent::Action::Free;
    if (name == "segment_alloc" || name == "segment_map")
        return TraceEvent::Action::Reserve;
    if (name == "segment_free" || name == "segment_unmap")
        return TraceEvent::Action::Release;
    if (name == "oom")
        return TraceEvent::Action::OutOfMemory;
    return {};
}

class RecordingReader {
public:
    RecordingReader(const Pickle& pickle, const ProgressHook& progress)
        : pickle_(pickle), progress_(progress), resolved_(pickle.identityCount(), unresolved) {}

    Recording read() {
        const Value root = pickle_.root();
        // PyTorch 1.13 wrote the segments alone.
        const bool isBare = pickle_.kind(root) == Kind::Sequence;
        const Fields top = isBare ? Fields() : fieldsOf(root);
        if (!isBare && !find(top, "segments"))
            refuse("it has no \"segments\"");
        const Fields traces = listAt(top, "device_traces");
        const Fields segments = isBare ? itemsOf(root) : listAt(top, "segments");
        place_ = "segments";
        for (const Value segment : segments)
            readSegment(fieldsOf(segment));
        for (std::size_t index = 0; index < traces.size(); ++index)
            readTrace(static_cast<std::int64_t>(index), traces[index]);
        place_ = "external_annotations";
        readOptimizerMarks(listAt(top, "external_annotations"));
        place_ = "allocator_settings";
        if (const auto settings = find(top, "allocator_settings"))
            readSettings(fieldsOf(*settings));

        for (auto& entry : devices_)
            recording_.devices.push_back(std::move(entry.second));
        recording_.stacks = stacks_;
        return std::move(recording_);
    }

private:
    using Fields = std::span<const Value>;
    static constexpr std::int32_t unresolved = -1;

    [[noreturn]] void refuse(std::string_view cause) const {
        throw InputError({}, fmt::format("is not a PyTorch memory snapshot: {}{}",
                                         place_.empty() ? "" : "in " + place_ + ", ", cause));
    }

    void expect(Value value, Kind kind, std::string_view name, std::string_view wanted) const {
        if (pickle_.kind(value) != kind)
            refuse(fmt::format("{} should be {}", name, wanted));
    }

    /// Counts what is visited: a pickle can list one long list many times over, at two bytes a time.
    Fields visit(Value container) {
        constexpr std::size_t mostVisitsPerItem = 4;
        constexpr std::size_t visitsForAnyFile = 1 << 22;
        constexpr std::size_t visitsBetweenReports = 1 << 18;
        const Fields items = pickle_.items(container);
        visited_ += items.size() + 1;
        if (visited_ > visitsForAnyFile + mostVisitsPerItem * pickle_.itemCount())
            refuse("the same entries are listed over and over");
        if (visited_ >= nextReport_) {
            nextReport_ = visited_ + visitsBetweenReports;
            reportProgress(progress_,
                           std::min(1.0, static_cast<double>(visited_) / static_cast<double>(pickle_.itemCount() + 1)));
        }
        return items;
    }

    Fields fieldsOf(Value value) {
        expect(value, Kind::Dictionary, place_.empty() ? "its content" : "each entry", "a dictionary");
        return visit(value);
    }

    Fields itemsOf(Value value, std::string_view name = "each entry") {
        expect(value, Kind::Sequence, name, "a list");
        return visit(value);
    }

    /// Nothing if the key is absent or None.
    [[nodiscard]] std::optional<Value> find(Fields fields, std::string_view key) const {
        for (std::size_t index = 0; index < fields.size(); index += 2)
            if (pickle_.kind(fields[index]) == Kind::Text && pickle_.text(fields[index]) == key)
                return pickle_.kind(fields[index + 1]) == Kind::None ? std::nullopt : std::optional(fields[index + 1]);
        return {};
    }

    Fields listAt(Fields fields, std::string_view key) {
        const auto value = find(fields, key);
        return value ? itemsOf(*value, key) : Fields();
    }

    [[nodiscard]] std::string_view textAt(Fields fields, std::string_view key) const {
        const auto value = find(fields, key);
        if (value)
            expect(*value, Kind::Text, key, "text");
        return value ? pickle_.text(*value) : std::string_view();
    }

    [[nodiscard]] std::int64_t integerAt(Fields fields, std::string_view key,
                                         std::optional<std::int64_t> fallback) const {
        const auto value = find(fields, key);
        if (!value && !fallback)
            refuse(fmt::format("{} is missing", key));
        if (value)
            expect(*value, Kind::Integer, key, "a whole number");
        return value ? pickle_.integer(*value) : *fallback;
    }

    [[nodiscard]] std::int64_t countAt(Fields fields, std::string_view key, std::int64_t highest,
                                       std::optional<std::int64_t> fallback = {}) const {
        const std::int64_t count = integerAt(fields, key, fallback);
        if (count < 0 || count > highest)
            refuse(fmt::format("{} cannot be {}", key, count));
        return count;
    }

    [[nodiscard]] Bytes sizeAt(Fields fields, std::string_view key, std::optional<std::int64_t> fallback = {}) const {
        return Bytes(countAt(fields, key, largestRecordedSize.count(), fallback));
    }

    /// Works a shared text, frame or stack out only the first time that it is met.
    template <class Id, class Resolve>
    Id once(Value value, Resolve resolve) {
        std::int32_t& id = resolved_[Pickle::identity(value)];
        if (id == unresolved)
            id = static_cast<std::int32_t>(resolve());
        return static_cast<Id>(id);
    }

    TextId textIdAt(Fields fields, std::string_view key) {
        const std::string_view text = textAt(fields, key);
        return text.empty() ? stacks_->addText({})
                            : once<TextId>(*find(fields, key), [&] { return stacks_->addText(text); });
    }

    FrameId frameOf(Value frame) {
        expect(frame, Kind::Dictionary, "each frame", "a dictionary");
        return once<FrameId>(frame, [&] {
            const Fields fields = visit(frame);
            return stacks_->addFrame(textIdAt(fields, "filename"), textIdAt(fields, "name"),
                                     integerAt(fields, "line", 0));
        });
    }

    StackId stackAt(Fields fields) {
        const auto frames = find(fields, "frames");
        if (!frames)
            return StackId::Empty;
        expect(*frames, Kind::Sequence, "frames", "a list");
        return once<StackId>(*frames, [&] {
            frameIds_.clear();
            for (const Value frame : visit(*frames))
                frameIds_.push_back(frameOf(frame));
            return stacks_->addStack(frameIds_);
        });
    }

    int streamAt(Fields fields, std::string_view poolKey) {
        std::array<std::int64_t, 3> key{integerAt(fields, "stream", 0)};
        const Fields pool = listAt(fields, poolKey);
        for (std::size_t index = 0; index < std::min<std::size_t>(pool.size(), 2); ++index) {
            expect(pool[index], Kind::Integer, poolKey, "whole numbers");
            key[index + 1] = pickle_.integer(pool[index]);
        }
        if (streams_.size() > mostStreams)
            refuse(fmt::format("there are more than {} streams", mostStreams));
        return streams_.try_emplace(key, static_cast<int>(streams_.size())).first->second;
    }

    RecordedDevice& device(std::int64_t index) {
        if (index > mostDevices)
            refuse(fmt::format("there is no GPU {}", index));
        RecordedDevice& recorded = devices_[index];
        recorded.index = static_cast<int>(index);
        return recorded;
    }

    RecordedBlock readBlock(Fields fields, std::int64_t address, Bytes size) {
        // Up to PyTorch 2.0, the request and its stack are in the block's history.
        const Fields history = listAt(fields, "history");
        const Fields request = history.empty() ? fields : fieldsOf(history.front());
        const Bytes requested = sizeAt(request, history.empty() ? "requested_size" : "real_size", size.count());
        return {address, size, std::min(requested, size), stackAt(request)};
    }

    void readSegment(Fields fields) {
        RecordedSegment segment{.address = countAt(fields, "address", highestAddress),
                                .size = sizeAt(fields, "total_size"),
                                .stream = streamAt(fields, "segment_pool_id"),
                                .isSmall = textAt(fields, "segment_type") == "small"};
        Bytes offset;
        for (const Value value : listAt(fields, "blocks")) {
            const Fields block = fieldsOf(value);
            const Bytes size = sizeAt(block, "size");
            if (textAt(block, "state") != "inactive")
                segment.blocks.push_back(readBlock(block, segment.address + offset.count(), size));
            offset += size;
            if (offset > segment.size)
                refuse("a segment's blocks are larger than the segment");
        }
        RecordedDevice& owner = device(countAt(fields, "device", mostDevices, 0));
        owner.expandable = owner.expandable || integerAt(fields, "is_expandable", 0) != 0;
        owner.segments.push_back(std::move(segment));
    }

    void readTrace(std::int64_t index, Value trace) {
        place_ = fmt::format("the trace of GPU {}", index);
        for (const Value value : itemsOf(trace, "the trace")) {
            const Fields fields = fieldsOf(value);
            const std::string_view name = textAt(fields, "action");
            if (name.empty())
                refuse("an entry has no action");
            const auto action = actionNamed(name);
            if (!action)
                continue;
            const bool failed = action == TraceEvent::Action::OutOfMemory;
            RecordedDevice& owner = device(index);
            owner.expandable = owner.expandable || name == "segment_map";
            owner.trace.push_back(
                {.action = *action,
                 .stream = streamAt(fields, "pool_id"),
                 .stack = failed || action == TraceEvent::Action::Allocate ? stackAt(fields) : StackId::Empty,
                 .address = failed ? 0 : countAt(fields, "addr", highestAddress),
                 .size = failed ? Bytes(countAt(fields, "size", highestAddress)) : sizeAt(fields, "size"),
                 .deviceFree = failed ? sizeAt(fields, "device_free", 0) : Bytes(),
                 .microseconds = integerAt(fields, "time_us", 0)});
        }
    }

    void readOptimizerMarks(Fields annotations) {
        std::vector<OptimizerMark>& marks = recording_.optimizerSteps;
        std::optional<std::int64_t> begin;
        for (const Value value : annotations) {
            const Fields fields = fieldsOf(value);
            if (!textAt(fields, "name").starts_with("Optimizer.step#"))
                continue;
            const std::int64_t time = integerAt(fields, "time_us", 0);
            if (textAt(fields, "stage") == "START")
                begin = time;
            else if (begin)
                marks.push_back({*std::exchange(begin, std::nullopt), time});
        }
        std::sort(marks.begin(), marks.end(), [](OptimizerMark a, OptimizerMark b) { return a.begin < b.begin; });
    }

    void readSettings(Fields settings) {
        if (const std::int64_t limit = integerAt(settings, "max_split_size", -1); limit > 0)
            recording_.maxSplitSize = Bytes(limit);
        const auto rounding = find(settings, "roundup_power2_divisions");
        const Fields divisions = rounding ? fieldsOf(*rounding) : Fields();
        for (std::size_t index = 0; index < recording_.roundingDivisions.size(); ++index)
            recording_.roundingDivisions[index] = countAt(divisions, std::to_string(1U << index), MiB.count(), 0);
    }

    const Pickle& pickle_;
    const ProgressHook& progress_;
    std::string place_;
    std::size_t visited_ = 0;
    std::size_t nextReport_ = 0;
    std::vector<std::int32_t> resolved_;
    std::vector<FrameId> frameIds_;
    std::map<std::array<std::int64_t, 3>, int> streams_;
    std::map<std::int64_t, RecordedDevice> devices_;
    std::shared_ptr<CallStacks> stacks_ = std::make_shared<CallStacks>();
    Recording recording_;
};

} // namespace

Recording readRecording(const Pickle& pickle, const ProgressHook& progress) {
    return RecordingReader(pickle, progress).read();
}

} // namespace headroom::own_run
