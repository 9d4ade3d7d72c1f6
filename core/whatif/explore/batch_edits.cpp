#include "core/whatif/explore/batch_edits.h"

#include "core/whatif/advice/edits.h"

#include <nlohmann/json.hpp>

namespace headroom {

std::vector<Fix::Edit> batchEdits(const PlanDocument& document, std::int64_t microBatch, std::int64_t accumulation,
                                  std::int64_t ranks) {
    std::vector<Fix::Edit> edits{setting("training.micro_batch", microBatch),
                                 setting("training.gradient_accumulation", accumulation)};
    for (const auto& [name, value] : {std::pair("train_micro_batch_size_per_gpu", microBatch),
                                      {"gradient_accumulation_steps", accumulation},
                                      {"train_batch_size", microBatch * accumulation * ranks}}) {
        const std::string key = std::string("strategy.config.") + name;
        if (const Json* written = document.find(key); written != nullptr && *written != "auto")
            edits.push_back(setting(key, value));
    }
    return edits;
}

PlanDocument withBatch(const PlanDocument& document, std::int64_t microBatch, std::int64_t accumulation,
                       std::int64_t ranks) {
    return applied(document, batchEdits(document, microBatch, accumulation, ranks));
}

} // namespace headroom
