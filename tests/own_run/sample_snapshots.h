#pragma once

#include "core/prediction/usage.h"
#include "core/simulation/simulate.h"
#include "core/trace/caching_allocator.h"
#include "tests/support/local_world.h"

#include <nlohmann/json.hpp>

#include <map>
#include <string>

namespace headroom::test {

inline void appendPickled(std::string& bytes, const Json& value) {
    const auto appendNumber = [&](std::uint64_t number, int size) {
        for (int index = 0; index < size; ++index)
            bytes += static_cast<char>(number >> (8 * index));
    };
    if (value.is_null()) {
        bytes += 'N';
    } else if (value.is_boolean()) {
        bytes += value == true ? '\x88' : '\x89';
    } else if (value.is_number()) {
        bytes += "\x8a\x08";
        appendNumber(value.get<std::uint64_t>(), 8);
    } else if (value.is_string()) {
        bytes += 'X';
        appendNumber(value.get<std::string>().size(), 4);
        bytes += value.get<std::string>();
    } else {
        bytes += value.is_array() ? "](" : "}(";
        for (const auto& entry : value.items()) {
            if (value.is_object())
                appendPickled(bytes, entry.key());
            appendPickled(bytes, entry.value());
        }
        bytes += value.is_array() ? 'e' : 'u';
    }
}

/// As Python would pickle the same lists and dictionaries.
inline std::string pickled(const Json& value) {
    std::string bytes = "\x80\x02";
    appendPickled(bytes, value);
    return bytes + '.';
}

/// A model whose every kind of tensor has its own size, and is large enough to get a segment of its own.
inline PlanDocument wideLlamaPlan() {
    return PlanDocument(jsonOf(
        "{'format': 1, 'model': {'config': {'model_type': 'llama', 'hidden_size': 2048, 'intermediate_size': 5632, "
        "'num_hidden_layers': 2, 'num_attention_heads': 16, 'vocab_size': 32000}}, 'cluster': {'gpus': [{'preset': "
        "'a100-40gb'}]}, "
        "'training': {'sequence_length': 1000, 'gradient_accumulation': 2, 'optimizer_impl': 'foreach'}, 'strategy': "
        "{'kind': 'single'}}"));
}

inline Json framesDuring(Phase phase) {
    const auto frame = [](const char* file, const char* name) {
        return Json{{"filename", file}, {"line", 7}, {"name", name}};
    };
    if (phase == Phase::Backward)
        return Json::array();
    if (phase == Phase::Optimizer)
        return Json::array({frame("/lib/torch/optim/adam.py", "step")});
    return Json::array({frame("/lib/torch/nn/functional.py", "linear"),
                        frame("/src/model.py", phase == Phase::Forward ? "forward" : "load")});
}

/// What PyTorch would record of a plan's steady step, if it allocated just as the simulation does.
inline Json snapshotOfSteadyStep(const Plan& plan) {
    const std::shared_ptr<const Ledger> ledger = simulate(plan).processes.front().ledger;
    CachingAllocator allocator({}, 80 * GiB, 80 * GiB);
    std::map<AllocationId, BlockId> blocks;
    std::map<std::int64_t, Bytes> segments;
    Json trace = Json::array();
    for (const LedgerEvent& event : ledger->events()) {
        if (event.allocation == AllocationId::None || (*ledger)[event.allocation].place != Place::onGpu())
            continue;
        const Bytes size = (*ledger)[event.allocation].bytes;
        const Bytes reserved = allocator.reserved();
        if (!isRelease(event))
            blocks[event.allocation] = allocator.allocate(size);
        const std::int64_t address = allocator.addressOf(blocks.at(event.allocation));
        const auto record = [&](const char* action, Bytes bytes) {
            if (isSteadyStep(event.phase))
                trace.push_back({{"action", action},
                                 {"addr", address},
                                 {"size", bytes.count()},
                                 {"frames", framesDuring(event.phase)}});
        };
        if (allocator.reserved() > reserved)
            record("segment_alloc", segments[address] = allocator.reserved() - reserved);
        record(isRelease(event) ? "free_completed" : "alloc", size);
        if (isRelease(event))
            allocator.free(blocks.extract(event.allocation).mapped());
    }

    std::map<std::int64_t, AllocationId> live;
    for (const auto& [id, block] : blocks)
        live[allocator.addressOf(block)] = id;
    Json listed = Json::array();
    for (const auto& [address, size] : segments) {
        Json parts = Json::array();
        std::int64_t position = address;
        for (auto entry = live.lower_bound(address); entry != live.lower_bound(address + size.count()); ++entry) {
            const std::int64_t length = allocator.sizeOf(blocks[entry->second]).count();
            parts.push_back({{"size", entry->first - position}, {"state", "inactive"}});
            parts.push_back({{"size", length},
                             {"requested_size", (*ledger)[entry->second].bytes.count()},
                             {"state", "active_allocated"}});
            position = entry->first + length;
        }
        listed.push_back({{"address", address},
                          {"total_size", size.count()},
                          {"segment_type", size == 2 * MiB ? "small" : "large"},
                          {"blocks", parts}});
    }
    return {{"segments", listed}, {"device_traces", Json::array({trace})}};
}

} // namespace headroom::test
