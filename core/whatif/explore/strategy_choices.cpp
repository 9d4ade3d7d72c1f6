#include "core/whatif/explore/strategy_choices.h"

#include "core/whatif/advice/edits.h"
#include "core/whatif/advice/savers.h"
#include "core/plan/model/decoder.h"
#include "core/plan/strategy/apex_options.h"
#include "core/plan/strategy/colossalai_options.h"
#include "core/plan/strategy/deepspeed_options.h"
#include "core/plan/strategy/pytorch_options.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>

namespace headroom {
namespace {

const std::string zeroKeys = "strategy.config.zero_optimization.";

/// Megatron trains its own GPT, which is the same model only where the family has nothing more.
bool convertsToMegatron(const Architecture& model) {
    const Decoder* decoder = decoderOf(model);
    if (decoder == nullptr)
        return false;
    const DecoderSpec& spec = decoder->spec;
    return (spec.dialect == Dialect::Llama || spec.dialect == Dialect::Gpt2) && spec.naming == Naming::OfDialect &&
           !spec.spanPositions && !spec.capsLogits && !spec.normsAfterBranches && !spec.scalesResidualsAndLogits &&
           !spec.attentionSinks &&
           std::none_of(model.parameters.begin(), model.parameters.end(),
                        [](const Parameter& each) { return each.isIdle; });
}

/// A parallel layout, as the keys that FSDP2 and Megatron share. Null stands for a key's default.
struct LayoutKeys {
    Json keys;
    std::string text;
};

LayoutKeys layoutKeys(const Parallelism& degrees, std::int64_t layers, bool forMegatron) {
    const auto degree = [](int value) { return value > 1 ? Json(value) : Json(); };
    const int stages = degrees.pipeline();
    // Where the layers do not divide, the embedding and the head each count as one.
    const Json ends = forMegatron && layers % stages != 0 ? Json((layers + 2) / stages - 1) : Json();
    SingleOptions described;
    described.parallelism = degrees;
    const std::string summary = described.parallelSummary();
    return {{{"tensor_parallel", degree(degrees.tensor)},
             {"sequence_parallel", forMegatron && degrees.tensor > 1 ? Json(true) : Json()},
             {"pipeline_parallel", degree(stages)},
             {"virtual_stages", degree(degrees.virtualStages)},
             {"first_stage_layers", ends},
             {"last_stage_layers", ends},
             {"context_parallel", degree(degrees.context)},
             {"expert_parallel", degree(degrees.expert)},
             {"shard_size", nullptr}},
            (summary.empty() ? "no model parallelism" : summary.substr(2)) +
                (degrees.virtualStages > 1 ? ", interleaved" : "")};
}

std::vector<LayoutKeys> parallelLayouts(const Plan& plan, bool forMegatron, bool withPipelines) {
    constexpr int mostStages = 64;
    constexpr std::int64_t shortestContextShare = 4096; // below it, exchanging keys outweighs attention
    const Decoder* decoder = decoderOf(*plan.model);
    if (decoder == nullptr || plan.training.preference)
        return {};
    const int world = plan.cluster.worldSize();
    const bool splits = !plan.training.lora;
    const std::int64_t layers = decoder->spec.layers;
    std::vector<LayoutKeys> layouts;
    const auto addWithExperts = [&](Parallelism p) {
        for (; world % (p.tensor * p.pipeline() * std::lcm(p.context, p.expert)) == 0;
             p.expert *= p.expert == 1 && world < 8 ? 2 : 8) {
            p.virtualStages = 1;
            layouts.push_back(layoutKeys(p, layers, forMegatron));
            p.virtualStages = 2;
            if (p.pipeline() > 1 && layers % (2 * p.pipeline()) == 0)
                layouts.push_back(layoutKeys(p, layers, forMegatron));
            if (!splits || p.expert >= decoder->spec.experts.count)
                return;
        }
    };
    for (int tensor = 1; tensor <= (splits ? std::min(plan.cluster.gpusPerNode(), 8) : 1); tensor *= 2)
        for (int stages = 1; stages <= (splits && withPipelines ? std::min<std::int64_t>(layers / 2, mostStages) : 1);
             ++stages)
            for (int context = 1; context == 1 || plan.training.sequenceLength / context >= shortestContextShare;
                 context *= 2)
                addWithExperts(
                    {.tensor = tensor, .context = context, .stageLayers = std::vector<int>(stages > 1 ? stages : 0)});
    return layouts;
}

/// Builds changes to another framework that keep the plan's compute type and its fp32 copy of the weights, if any.
class FrameworkSwitch {
public:
    FrameworkSwitch(const StartingPlan& origin, const Premise& premise, const Plan& neutral)
        : origin_(origin), needsFp16_(premise.needsFp16), hasAdapters_(neutral.training.lora.has_value()),
          compute_(premise.needsFp16 ? DType::Fp16 : origin.sharing.computeType),
          isMixed_(isHalf(compute_) && !hasAdapters_ && (origin.sharing.updatesInFp32 || premise.needsFp16)) {}

    /// To a framework with master weights of its own.
    [[nodiscard]] Route withMaster(const std::string& name, const Json& strategy) const {
        Route route = to(name, strategy, compute_, {});
        if (isHalf(compute_) && !isMixed_ && !hasAdapters_) {
            route.front().altersMathematics = true;
            route.front().cost += " It updates an fp32 copy of the weights, which this plan does not.";
        }
        return route;
    }

    [[nodiscard]] Route plain(const std::string& name, const Json& strategy) const {
        const bool casts = isMixed_ || (hasAdapters_ && origin_.plan.training.autocast);
        return to(name, strategy, isMixed_ ? DType::Fp32 : compute_, casts ? std::optional(compute_) : std::nullopt);
    }

    [[nodiscard]] Route fsdp(const std::string& name, Json strategy) const {
        strategy["kind"] = "fsdp2";
        if (isMixed_)
            strategy["param_dtype"] = nameOf(compute_);
        if (!strategy.contains("tensor_parallel") && !strategy.contains("pipeline_parallel") &&
            !strategy.contains("expert_parallel"))
            strategy["init"] = "rank0";
        return to(name, strategy, isMixed_ ? DType::Fp32 : compute_, {});
    }

private:
    [[nodiscard]] Route to(const std::string& name, const Json& strategy, DType weights,
                           std::optional<DType> autocast) const {
        Json ordered{{"kind", strategy.at("kind")}};
        ordered.update(strategy);
        const Training& training = origin_.plan.training;
        const bool keepsFramework = strategy.at("kind") == origin_.plan.strategy->kind();
        // What a DeepSpeed config said about the batch goes with the config.
        Route route{{"Switch to " + name,
                     keepsFramework ? "" : "The training script needs that framework.",
                     {setting("strategy", ordered), setting("training.weights", nameOf(weights)),
                      setting("training.autocast", autocast ? Json(nameOf(*autocast)) : Json()),
                      setting("training.load_dtype", nullptr), setting("training.micro_batch", training.microBatch),
                      setting("training.gradient_accumulation", training.gradientAccumulation)}}};
        if (needsFp16_)
            route.push_back(
                {"Compute in fp16", "The card has no bf16; fp16 needs loss scaling, and can overflow.", {}, true});
        return route;
    }

    const StartingPlan& origin_;
    bool needsFp16_;
    bool hasAdapters_;
    DType compute_;
    bool isMixed_;
};

Json withLayout(Json strategy, const LayoutKeys& layout) {
    for (const auto& entry : layout.keys.items())
        if (!entry.value().is_null())
            strategy[entry.key()] = entry.value();
    return strategy;
}

void addOtherFrameworks(std::vector<Route>& routes, const StartingPlan& origin, const Premise& premise,
                        const Plan& neutral) {
    const FrameworkSwitch change(origin, premise, neutral);
    const Cluster& cluster = neutral.cluster;
    const bool isAlone = cluster.worldSize() == 1;
    // The plan's own framework is reached by editing its options, which keeps those that do not bear on memory.
    const auto isOther = [&](const char* kind) { return premise.needsFp16 || origin.plan.strategy->kind() != kind; };
    if (isAlone && isOther("single"))
        routes.push_back(change.plain("plain PyTorch", {{"kind", "single"}}));
    if (!isAlone && isOther("ddp"))
        routes.push_back(change.plain("DDP", {{"kind", "ddp"}, {"gradient_as_bucket_view", true}}));
    for (int stage = isAlone ? 2 : 1; stage <= 3 && isOther("deepspeed"); ++stage)
        routes.push_back(change.withMaster(
            fmt::format("DeepSpeed ZeRO-{}", stage),
            {{"kind", "deepspeed"}, {"config", {{"zero_optimization", {{"stage", stage}, {"overlap_comm", true}}}}}}));
    if (isOther("fsdp2")) {
        routes.push_back(change.fsdp("FSDP2", Json::object()));
        if (!isAlone)
            routes.push_back(change.fsdp("FSDP2 without resharding", {{"reshard_after_forward", false}}));
        if (cluster.nodes > 1 && cluster.gpusPerNode() > 1)
            routes.push_back(change.fsdp("FSDP2, sharded within each node", {{"shard_size", cluster.gpusPerNode()}}));
        for (const LayoutKeys& layout : parallelLayouts(neutral, false, !convertsToMegatron(*neutral.model)))
            if (const Json keys = withLayout(Json::object(), layout); !keys.empty())
                routes.push_back(change.fsdp("FSDP2 with " + layout.text, keys));
    }
    for (int stage = isAlone ? 2 : 1; stage <= 2 && isOther("colossalai_zero"); ++stage)
        routes.push_back(change.withMaster(fmt::format("ColossalAI ZeRO-{}", stage),
                                           {{"kind", "colossalai_zero"}, {"stage", stage}}));
    if (isOther("colossalai_gemini"))
        routes.push_back(change.withMaster("ColossalAI Gemini", {{"kind", "colossalai_gemini"}, {"lazy_init", true}}));
    if (!isOther("megatron") || isAlone || !convertsToMegatron(*neutral.model))
        return;
    for (const LayoutKeys& layout : parallelLayouts(neutral, true, true)) {
        routes.push_back(
            change.withMaster("Megatron with " + layout.text,
                              withLayout({{"kind", "megatron"}, {"distributed_optimizer", true}}, layout)));
        routes.back().front().cost += " The checkpoint must be converted.";
    }
}

std::vector<Fix> otherStages(const Plan& plan) {
    const StrategyOptions& strategy = *plan.strategy;
    std::vector<Fix> fixes;
    const auto* deepSpeed = strategy.as<DeepSpeedOptions>();
    const auto* colossal = strategy.as<LowLevelZeroOptions>();
    for (int stage = 1; stage <= (deepSpeed != nullptr ? 3 : colossal != nullptr ? 2 : 0); ++stage)
        if (stage != (deepSpeed != nullptr ? deepSpeed->stage : colossal->stage))
            fixes.push_back({fmt::format("Use ZeRO stage {}", stage),
                             "",
                             {setting(deepSpeed != nullptr ? zeroKeys + "stage" : "strategy.stage", stage)}});
    if (const auto fix = savers::fullSharding(plan); fix && fixes.empty())
        fixes.push_back(*fix);
    if (strategy.spansGpus())
        for (const char* map : {"balanced", "balanced_low_0"})
            fixes.push_back({fmt::format("Use the device map \"{}\"", map),
                             "",
                             {setting("strategy.device_map", map), setting("strategy.max_memory", nullptr)}});
    return fixes;
}

std::vector<Fix> otherLayouts(const StartingPlan& origin, const Plan& neutral) {
    const std::string kind = origin.plan.strategy->kind();
    std::vector<Fix> fixes;
    if (kind != "megatron" && kind != "fsdp2")
        return fixes;
    const std::string own = layoutKeys(origin.plan.strategy->parallelism, 0, false).text;
    for (const LayoutKeys& layout : parallelLayouts(neutral, kind == "megatron", true)) {
        if (layout.text == own && !(kind == "fsdp2" && origin.document.find("strategy.shard_size") != nullptr))
            continue;
        Fix& fix = fixes.emplace_back(Fix{"Use " + layout.text, "Checkpoints must be resharded."});
        for (const auto& entry : layout.keys.items())
            fix.edits.push_back(setting("strategy." + entry.key(), entry.value()));
    }
    return fixes;
}

} // namespace

std::vector<Fix::Edit> editsOf(const Route& route) {
    std::vector<Fix::Edit> edits;
    for (const Fix& change : route)
        edits.insert(edits.end(), change.edits.begin(), change.edits.end());
    return edits;
}

std::vector<Route> strategyRoutes(const StartingPlan& origin, const Premise& premise, const Plan& neutral,
                                  const Locks& locks) {
    std::vector<Route> routes{{}};
    const auto branch = [&](const std::vector<Fix>& fixes) {
        for (std::size_t index = 0, count = routes.size(); index < count; ++index) {
            for (const Fix& fix : fixes) {
                routes.push_back(routes[index]);
                routes.back().push_back(fix);
            }
        }
    };
    if (!locks.holds(Lock::Parallelism))
        branch(otherLayouts(origin, neutral));
    if (!locks.holds(Lock::Strategy))
        branch(otherStages(origin.plan));
    if (const auto fix = offloadRemoval(origin.plan); fix && !locks.holds(Lock::Offload))
        branch({*fix});
    if (!locks.holds(Lock::Strategy))
        addOtherFrameworks(routes, origin, premise, neutral);
    return routes;
}

std::optional<Fix> offloadRemoval(const Plan& plan) {
    if (sharingOf(plan).offload() == Offload::None)
        return {};
    Fix fix{"Turn off offload", "All of the state stays on the GPUs."};
    if (plan.strategy->as<DeepSpeedOptions>() != nullptr)
        fix.edits = {setting(zeroKeys + "offload_optimizer", nullptr), setting(zeroKeys + "offload_param", nullptr)};
    else if (plan.strategy->as<GeminiOptions>() != nullptr)
        fix.edits = {setting("strategy.placement_policy", nullptr), setting("strategy.offload_optim_frac", nullptr),
                     setting("strategy.offload_param_frac", nullptr)};
    else
        fix.edits = {setting("strategy.cpu_offload", nullptr)};
    return fix;
}

std::vector<Fix> bucketChoices(const Plan& plan) {
    std::vector<Fix> fixes = fixesFrom(plan, {savers::leanBuffers});
    const auto offer = [&](const std::string& key, double own, std::initializer_list<std::int64_t> sizes) {
        for (const std::int64_t size : sizes)
            if (static_cast<double>(size) != own)
                fixes.push_back(
                    {fmt::format("Set {} to {}", key.substr(key.rfind('.') + 1), size), "", {setting(key, size)}});
    };
    constexpr Elements middling{200'000'000};
    constexpr Elements mebi{1 << 20};
    if (const auto* zero = plan.strategy->as<DeepSpeedOptions>();
        zero != nullptr && zero->stage > 0 && zero->reduceBucketSize > middling)
        offer(zeroKeys + "reduce_bucket_size", 0, {middling.count()});
    if (const auto* zero = plan.strategy->as<LowLevelZeroOptions>();
        zero != nullptr && zero->bucketSize > LowLevelZeroOptions().bucketSize)
        offer("strategy.reduce_bucket_size_in_m", 0, {LowLevelZeroOptions().bucketSize.count() / mebi.count()});
    if (const auto* gemini = plan.strategy->as<GeminiOptions>())
        offer("strategy.min_chunk_size_m", ratio(gemini->smallestChunk, mebi), {32, 128});
    if (const auto* apex = plan.strategy->as<ApexOptions>())
        offer("strategy.bucket_cap_mb", apex->bucketMebibytes, {25, 50, 100, 200, 400});
    return fixes;
}

} // namespace headroom
