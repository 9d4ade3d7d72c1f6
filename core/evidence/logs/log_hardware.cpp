#include "core/evidence/logs/log_hardware.h"

#include "core/base/format.h"
#include "core/base/size_text.h"
#include "core/evidence/logs/diagnosis.h"
#include "core/evidence/probes/hardware.h"
#include "core/plan/catalog/catalog.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace headroom::own_run {
namespace {

/// Rounded down, since a larger figure could turn a failure into a fit.
std::string wholeMebibytes(Bytes bytes) {
    return fmt::format("{} MiB", bytes.count() / MiB.count());
}

double sizeDifference(Bytes a, Bytes b) {
    return std::abs(ratio(a, b) - 1);
}

/// Drivers differ by a few parts in a thousand in what they keep for themselves.
bool isSameSize(Bytes a, Bytes b) {
    return sizeDifference(a, b) < 0.01;
}

const Gpu* presetOfSize(const FailedRequest& failure) {
    const Gpu* nearest = nullptr;
    for (const Gpu& card : gpuPresets())
        if (card.preset.starts_with("mi") == failure.isRocm && isSameSize(card.capacity, *failure.capacity) &&
            (nearest == nullptr ||
             sizeDifference(card.capacity, *failure.capacity) < sizeDifference(nearest->capacity, *failure.capacity)))
            nearest = &card;
    return nearest;
}

/// Of those that state a capacity, the one with the least.
const FailedRequest* smallestCardIn(const RunLog& log) {
    const FailedRequest* smallest = nullptr;
    for (const FailedRequest& failure : log.failures)
        if (failure.capacity && (smallest == nullptr || failure.capacity < smallest->capacity))
            smallest = &failure;
    return smallest;
}

Json cardOf(const FailedRequest& failure) {
    Json card = Json::object();
    if (const Gpu* known = presetOfSize(failure))
        card["preset"] = known->preset;
    card["memory"] = wholeMebibytes(*failure.capacity);
    return card;
}

Json cardOf(const ListedGpu& listed, const RunLog& log) {
    const Gpu* known = cardNamed(listed.name, listed.total);
    Json card = Json::object();
    if (known != nullptr)
        card["preset"] = known->preset;
    else if (!listed.name.empty())
        card["name"] = listed.name;
    // nvidia-smi's total includes what the driver keeps: up to 4% among the catalogue's cards.
    if (known == nullptr || known->capacity > listed.total + listed.total / 1000)
        card["memory"] = wholeMebibytes(listed.total - listed.total / 25);
    for (const FailedRequest& failure : log.failures)
        if (failure.capacity && sizeDifference(*failure.capacity, listed.total) < 0.05)
            card["memory"] = wholeMebibytes(*failure.capacity);
    return card;
}

Json listedCards(const RunLog& log) {
    Json cards = Json::array();
    Json previous;
    for (const ListedGpu& listed : log.gpus) {
        const Json card = cardOf(listed, log);
        if (card != std::exchange(previous, card))
            cards.push_back(card);
        cards.back()["count"] = cards.back().value("count", 0) + 1;
    }
    return cards;
}

std::optional<Bytes> hostMemoryIn(const RunLog& log) {
    std::optional<Bytes> total;
    for (const MemoryReading& reading : log.readings)
        total = std::max(total, reading.hostTotal);
    return total;
}

/// Changes the entry that holds the failed GPU. A card of about that size keeps its name, since many share a size,
/// and one that the user described keeps all but its size.
PlanDocument withFailedCard(const FailedRequest& failure, const PlanDocument& document) {
    const Json* written = document.find(keys::gpus);
    if (written == nullptr || !written->is_array() || written->empty())
        return document.with(keys::gpus, Json::array({cardOf(failure)}));
    std::string key;
    std::int64_t passed = 0;
    for (std::size_t entry = 0; entry < written->size() && passed <= failure.gpu.value_or(0); ++entry) {
        key = keys::gpus / std::to_string(entry);
        const Json* count = document.find(key + ".count");
        passed += count != nullptr && count->is_number_integer() ? count->get<int>() : 1;
    }
    const Json* preset = document.find(key + ".preset");
    const Gpu* planned = preset != nullptr && preset->is_string() ? findGpuPreset(preset->get<std::string>()) : nullptr;
    if (planned != nullptr ? isSameSize(planned->capacity, *failure.capacity)
                           : preset == nullptr && document.find(key + ".memory") != nullptr)
        return document.with(key + ".memory", wholeMebibytes(*failure.capacity));
    Json card = cardOf(failure);
    if (const Json* count = document.find(key + ".count"))
        card["count"] = *count;
    return document.with(key, card);
}

/// Gives one card of a node less memory. It gets an entry of its own, since the cards beside it keep theirs.
PlanDocument withCardLimitedTo(const PlanDocument& document, int gpu, Bytes usable) {
    const Json& written = *document.find(keys::gpus);
    Json cards = Json::array();
    int first = 0;
    for (const Json& card : written) {
        const int count = card.is_object() && card.contains("count") && card["count"].is_number_integer()
                              ? card["count"].get<int>()
                              : 1;
        const int before = &card == &written.back() ? std::min(gpu - first, count - 1) : gpu - first;
        first += count;
        if (!card.is_object() || before < 0 || before >= count) {
            cards.push_back(card);
            continue;
        }
        const auto add = [&](int copies) -> Json& {
            cards.push_back(card);
            if (count > 1)
                cards.back()["count"] = copies;
            return cards.back();
        };
        if (before > 0)
            add(before);
        add(1)["memory"] = wholeMebibytes(std::max(usable, MiB));
        if (before + 1 < count)
            add(count - before - 1);
    }
    return document.with(keys::gpus, cards);
}

} // namespace

std::optional<Bytes> memoryLeftToRun(const FailedRequest& failure) {
    if (!failure.capacity)
        return {};
    Bytes left = *failure.capacity - diagnose(failure).otherProcesses;
    // set_per_process_memory_fraction limits only the allocator, so the context and NCCL come on top.
    if (failure.allowed) {
        const Bytes reserved = failure.allocated.value_or(Bytes()) + failure.unallocated.value_or(Bytes());
        left = std::min(left, *failure.allowed + std::max(failure.ownProcess.value_or(reserved) - reserved, Bytes()));
    }
    return left < *failure.capacity ? std::optional(left) : std::nullopt;
}

bool isInUse(const ListedGpu& gpu) {
    return gpu.used > gpu.total / 100;
}

PlanDocument withListedUseTakenOff(const RunLog& log, const PlanDocument& document) {
    const std::vector<Gpu> cards = document.resolve().cluster.gpus;
    PlanDocument changed = document;
    for (std::size_t slot = 0; slot < std::min(log.gpus.size(), cards.size()); ++slot) {
        const ListedGpu& listed = log.gpus[slot];
        if (isInUse(listed))
            changed = withCardLimitedTo(changed, static_cast<int>(slot), cards[slot].capacity - *listed.used);
    }
    return changed;
}

Json clusterIn(const RunLog& log) {
    Json cluster = Json::object();
    if (!log.gpus.empty())
        cluster["gpus"] = listedCards(log);
    else if (const FailedRequest* failure = smallestCardIn(log))
        cluster["gpus"] = Json::array({cardOf(*failure)});
    if (const auto host = hostMemoryIn(log))
        cluster["host_memory"] = wholeMebibytes(*host);
    return cluster;
}

std::string describeHardware(const RunLog& log) {
    std::vector<std::string> parts;
    for (const Json& card : listedCards(log)) {
        const Gpu* known = findGpuPreset(card.value("preset", ""));
        parts.push_back(
            fmt::format("{} × {}", card.value("count", 1), known != nullptr ? known->name : card.value("name", "GPU")));
        if (const auto memory = parseSize(card.value("memory", "")))
            parts.back() += fmt::format(" ({} usable)", formatBytes(*memory));
    }
    if (const FailedRequest* failure = smallestCardIn(log); failure != nullptr && log.gpus.empty()) {
        const Gpu* known = presetOfSize(*failure);
        parts.push_back(fmt::format("a card of {}{}", formatBytes(*failure->capacity),
                                    known != nullptr ? ", such as the " + known->name : ""));
    }
    if (const auto host = hostMemoryIn(log))
        parts.push_back(formatBytes(*host) + " of host memory");
    return fmt::format("{}", fmt::join(parts, "; "));
}

PlanDocument withHardwareOf(const RunLog& log, const PlanDocument& document) {
    PlanDocument changed = document;
    if (!log.gpus.empty()) {
        changed = changed.with(keys::gpus, listedCards(log));
    } else {
        // Largest first, so that where several cards share an entry the smallest has the last word.
        std::vector<FailedRequest> failures = log.failures;
        std::stable_sort(failures.begin(), failures.end(),
                         [](const FailedRequest& a, const FailedRequest& b) { return a.capacity > b.capacity; });
        for (const FailedRequest& failure : failures)
            if (failure.capacity)
                changed = withFailedCard(failure, changed);
    }
    for (const FailedRequest& failure : log.failures)
        if (const auto left = memoryLeftToRun(failure))
            changed = withCardLimitedTo(changed, failure.gpu.value_or(0), *left);
    const auto host = hostMemoryIn(log);
    return host ? changed.with(keys::hostMemory, wholeMebibytes(*host)) : changed;
}

} // namespace headroom::own_run
