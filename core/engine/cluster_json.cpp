#include "core/engine/cluster_json.h"

#include "core/base/size_text.h"
#include "core/plan/catalog/catalog.h"
#include "core/plan/keys/plan_keys.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace headroom {
namespace {

void addSize(Json& json, const char* key, std::optional<Bytes> size) {
    if (size)
        json[key] = exactSizeText(*size);
}

Json cardJson(const Gpu& gpu) {
    const Gpu* preset = findGpuPreset(gpu.preset);
    const Gpu usual = preset != nullptr ? *preset : Gpu();
    Json card = Json::object();
    if (preset != nullptr)
        card["preset"] = preset->preset;
    if (gpu.name != usual.name)
        card["name"] = gpu.name;
    if (gpu.capacity != usual.capacity)
        addSize(card, "memory", gpu.capacity);
    if (gpu.computeCapability != usual.computeCapability)
        card["compute_capability"] = fmt::format("{}.{}", gpu.computeCapability.major, gpu.computeCapability.minor);
    addSize(card, "context", gpu.context);
    addSize(card, "nccl", gpu.nccl);
    return card;
}

} // namespace

Json clusterJson(const Cluster& cluster) {
    Json json{{"nodes", cluster.nodes}, {"gpus", Json::array()}};
    Json previous;
    for (const Gpu& gpu : cluster.gpus) {
        if (Json card = cardJson(gpu); card != previous) {
            json["gpus"].push_back(card);
            previous = std::move(card);
        }
        Json& row = json["gpus"].back();
        row["count"] = row.value("count", 0) + 1;
    }
    addSize(json, "host_memory", cluster.hostMemory);
    addSize(json, "nvme", cluster.nvme);
    return json;
}

Cluster clusterOf(const PlanDocument& document) {
    Form cluster(JsonValue(&document.json(), {})["cluster"], SettingGroup::Hardware, nullptr);
    return readCluster(cluster);
}

} // namespace headroom
