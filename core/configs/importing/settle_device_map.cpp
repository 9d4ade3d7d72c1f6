#include "core/base/size_text.h"
#include "core/base/spelling.h"
#include "core/base/words.h"
#include "core/configs/importing/settle.h"
#include "core/plan/model/architecture.h"
#include "core/plan/strategy/device_map_options.h"

#include <fmt/format.h>

#include <deque>
#include <set>

namespace headroom {
namespace {

using DeviceLimits = std::vector<std::pair<Json, Bytes>>;

/// accelerate's infer_auto_device_map as axolotl calls it: with no module kept whole, and unquantised sizes.
class GreedyFill {
public:
    GreedyFill(const Architecture& model, DType type) : model_(model), type_(type) {}

    Json place(const DeviceLimits& limits) {
        Json map = Json::object();
        std::deque<ModuleId> queue(model_[ModuleId::Root].children.begin(), model_[ModuleId::Root].children.end());
        std::size_t device = 0;
        Bytes used;
        while (!queue.empty()) {
            const ModuleId module = queue.front();
            // The first GPU and the CPU keep room to bring back the largest module that is still to be placed.
            const bool isDisk = device == limits.size();
            const Bytes reserve =
                !isDisk && (device == 0 || limits[device].first == "cpu") ? largestLeaf(queue) : Bytes();
            if (isDisk || used + sizeOf(module) <= limits[device].second - reserve) {
                used += sizeOf(module);
                assign(module, isDisk ? Json("disk") : limits[device].first, map);
                queue.pop_front();
            } else if (model_[module].children.empty() || !model_[module].parameters.empty()) {
                ++device;
                used = {};
            } else {
                queue.pop_front();
                queue.insert(queue.begin(), model_[module].children.begin(), model_[module].children.end());
            }
        }
        return map;
    }

private:
    [[nodiscard]] Bytes sizeOf(ModuleId module) const {
        Bytes size;
        for (const ParameterId parameter : model_.parametersUnder(module))
            if (!placed_.contains(parameter))
                size += bytesOf(model_[parameter].elements(), type_);
        return size;
    }

    /// Of all but the first, which is in hand.
    [[nodiscard]] Bytes largestLeaf(const std::deque<ModuleId>& queue) const {
        Bytes largest;
        for (std::size_t index = queue.size() > 1 && model_[queue.front()].children.empty() ? 1 : 0;
             index < queue.size(); ++index)
            for (const ParameterId parameter : model_.parametersUnder(queue[index]))
                if (!placed_.contains(parameter))
                    largest = std::max(largest, bytesOf(model_[parameter].elements(), type_));
        return largest;
    }

    /// A head that is tied to the embedding goes where that went.
    void assign(ModuleId module, const Json& device, Json& map) {
        const std::vector<ParameterId> parameters = model_.parametersUnder(module);
        const auto earlier = parameters.size() == 1 ? placed_.find(parameters.front()) : placed_.end();
        map[model_.pathOf(module)] = earlier != placed_.end() ? earlier->second : device;
        for (const ParameterId parameter : parameters)
            placed_.emplace(parameter, device);
    }

    const Architecture& model_;
    DType type_;
    std::map<ParameterId, Json> placed_;
};

/// The GPUs in order, then the CPU.
DeviceLimits limitsInOrder(const Json& written, const Origin& origin, int gpus) {
    DeviceLimits limits;
    for (int device = 0; device <= gpus; ++device) {
        const auto entry = written.find(device < gpus ? std::to_string(device) : "cpu");
        if (entry == written.end())
            continue;
        std::optional<Bytes> size;
        if (!entry->is_string())
            size = parseSize(entry->dump());
        else if (const auto read = parseAccelerateSize(entry->get<std::string>()))
            size = read->size;
        if (!size)
            origin.fail("each limit must be a size such as 20GiB");
        limits.emplace_back(device < gpus ? Json(device) : Json("cpu"), *size);
    }
    return limits;
}

} // namespace

void settleDeviceMap(const Plan& outline, Gathering& found) {
    const Stated* limits = found.run.find(run::weightLimits);
    const Stated* map = found.run.find(run::deviceMap);
    if (limits == nullptr)
        return map != nullptr ? found.plan.offer(keys::device_map::map, *map) : void();
    Json written = Json::object();
    if (limits->value.is_object()) {
        for (const auto& entry : limits->value.items())
            written[lowerCase(entry.key())] = entry.value();
    } else {
        for (int gpu = 0; gpu < outline.cluster.gpusPerNode(); ++gpu)
            written[std::to_string(gpu)] = limits->value;
        written["cpu"] = "256GiB";
    }
    const DType type = found.plan.has(keys::weights, DType::Fp32) ? DType::Fp32 : DType::Bf16;
    found.plan.offer(keys::device_map::map, limits->implies(GreedyFill(*outline.model, type)
                                                                .place(limitsInOrder(written, limits->origin,
                                                                                     outline.cluster.gpusPerNode()))));
    found.plan.offer(keys::device_map::maxMemory, limits->implies(written));
    found.noteAdjustment(
        limits->origin,
        fmt::format("With max_memory or gpu_memory_limit, axolotl {}fills each GPU in turn up to its limit, counts the "
                    "weights unquantised, and may cut a layer in two. The plan holds the map that this gives.",
                    map != nullptr ? "discards device_map. It " : ""));
}

} // namespace headroom
