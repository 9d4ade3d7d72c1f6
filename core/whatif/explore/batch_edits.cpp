#include "core/whatif/explore/batch_edits.h"

#include "core/plan/strategy/deepspeed_options.h"
#include "core/whatif/advice/edits.h"

#include <nlohmann/json.hpp>

namespace headroom {

std::vector<Fix::Edit> batchEdits(const PlanDocument& document, std::int64_t microBatch, std::int64_t accumulation,
                                  std::int64_t ranks) {
    std::vector<Fix::Edit> edits{setting(keys::microBatch, microBatch), setting(keys::accumulation, accumulation)};
    for (const KeyValue& repeated :
         {KeyValue(keys::deepspeed::microBatch, microBatch), KeyValue(keys::deepspeed::accumulation, accumulation),
          KeyValue(keys::deepspeed::globalBatch, microBatch * accumulation * ranks)})
        if (const Json* written = document.find(repeated.key); written != nullptr && *written != "auto")
            edits.push_back(setting(repeated));
    return edits;
}

PlanDocument withBatch(const PlanDocument& document, std::int64_t microBatch, std::int64_t accumulation,
                       std::int64_t ranks) {
    return applied(document, batchEdits(document, microBatch, accumulation, ranks));
}

} // namespace headroom
