// Checks made while compiling: a key takes only values of its own type.

#include "core/plan/keys/key_value.h"
#include "core/plan/plan_document.h"
#include "core/plan/strategy/pytorch_options.h"

namespace headroom::test {
namespace {

template <const auto& key, class Given>
constexpr bool documentTakes = requires(PlanDocument document, Given value) {
    document.with(key, value);
};

template <const auto& key, class Given>
constexpr bool takes() {
    static_assert(documentTakes<key, Given> == std::is_constructible_v<KeyValue, decltype(key), Given>);
    return documentTakes<key, Given>;
}

static_assert(takes<keys::microBatch, int>() && takes<keys::microBatch, std::int64_t>());
static_assert(!takes<keys::microBatch, double>() && !takes<keys::microBatch, bool>() &&
              !takes<keys::microBatch, Json>());
static_assert(takes<keys::activationOffload, bool>());
static_assert(!takes<keys::activationOffload, int>() && !takes<keys::activationOffload, const char*>());
static_assert(takes<keys::loss, LossKind>());
static_assert(!takes<keys::loss, const char*>() && !takes<keys::loss, OptimizerImpl>());
static_assert(takes<keys::autocast, DType>() && takes<keys::autocast, std::optional<DType>>());
static_assert(!takes<keys::weights, std::optional<DType>>());
static_assert(takes<keys::hostMemory, Bytes>() && !takes<keys::hostMemory, Elements>());
static_assert(takes<keys::fsdp::init, FsdpInit>() && !takes<keys::fsdp::init, ShardingStrategy>());

} // namespace
} // namespace headroom::test
