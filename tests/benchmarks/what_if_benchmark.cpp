// Shows how prediction and search scale, as ratios within one run, and exits with 1 if one misses its target.
// tests/tools/compare_prediction_speed.py runs it after timing PyTorch.

#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/resources.h"
#include "core/engine/predict.h"
#include "core/whatif/advice/advise.h"
#include "core/whatif/explore/search.h"
#include "tests/benchmarks/timing.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <sys/resource.h>

#include <thread>

namespace {

using namespace headroom;
using namespace headroom::benchmark;

class Scorecard {
public:
    void atMost(const std::string& what, double value, double target) {
        note(what, value, fmt::format("at most {}", target), value <= target);
    }

    void note(const std::string& what, double value, const std::string& target = {}, bool isMet = true) {
        fmt::print("{:<72} {:>9.2f}  {}{}\n", what, value, target, isMet ? "" : "  MISSED");
        std::fflush(stdout);
        allMet_ = allMet_ && isMet;
    }

    [[nodiscard]] bool allMet() const { return allMet_; }

private:
    bool allMet_ = true;
};

/// The two take turns, so that a change in the machine's load falls on both.
double predictionRatio(const PlanDocument& larger, const PlanDocument& smaller) {
    const auto seconds = [](const PlanDocument& plan) {
        return timed([&] { (void)predict(plan.resolve()); }).processor;
    };
    std::vector<double> ratios(11);
    for (double& each : ratios) {
        const double first = seconds(larger);
        each = first / seconds(smaller);
    }
    return medianOf(ratios);
}

PlanDocument planOn(const char* model, int gpus, const Json& strategy) {
    return PlanDocument(Json{{"model", {{"preset", model}}},
                             {"cluster", {{"nodes", gpus / 8}, {"gpus", {{{"preset", "h100-80gb"}, {"count", 8}}}}}},
                             {"training", {{"sequence_length", 8192}, {"checkpointing", "full"}}},
                             {"strategy", strategy}});
}

std::vector<std::pair<const char*, Json>> scaledStrategies() {
    return {
        {"FSDP2", {{"kind", "fsdp2"}}},
        {"ZeRO-3", {{"kind", "deepspeed"}, {"config", {{"zero_optimization", {{"stage", 3}}}}}}},
        {"Megatron",
         {{"kind", "megatron"}, {"tensor_parallel", 4}, {"pipeline_parallel", 2}, {"distributed_optimizer", true}}}};
}

void scalePredictions(Scorecard& card) {
    // A run near the limit of its card is replayed more often, whatever the cluster. On cards that are large enough
    // for both, only the size of the cluster differs.
    for (const auto& [name, strategy] : scaledStrategies()) {
        const PlanDocument many = planOn("llama-3.1-405b", 16384, strategy);
        const PlanDocument few = planOn("llama-3.1-405b", 64, strategy);
        const auto roomy = [](const PlanDocument& plan) { return plan.with("cluster.gpus.0.memory", "1TiB"); };
        card.atMost(fmt::format("Llama 3.1 405B on 16,384 GPUs over 64, {}", name),
                    predictionRatio(roomy(many), roomy(few)), 1.2);
        card.note("  on H100s, where 64 run out at once", predictionRatio(many, few));
    }
    for (const auto& [name, strategy] : scaledStrategies()) {
        const PlanDocument plan = planOn("llama-3-8b", 64, strategy);
        const PlanDocument spelledOut = plan.with("model", {{"config", plan.modelConfig()}});
        card.atMost(fmt::format("320 layers over 32, {}", name),
                    predictionRatio(spelledOut.with("model.config.num_hidden_layers", 320), spelledOut), 12);
    }
    const auto accumulating = [](const Json& strategy, int steps) {
        return planOn("llama-3-8b", 64, strategy).with("training.gradient_accumulation", steps);
    };
    for (const auto& [name, strategy] : scaledStrategies())
        card.atMost(fmt::format("40 accumulation steps over 4, {}", name),
                    predictionRatio(accumulating(strategy, 40), accumulating(strategy, 4)), 1.2);
    const Json first = scaledStrategies().front().second;
    card.note("10 accumulation steps over none, FSDP2 (first, middle and last differ)",
              predictionRatio(accumulating(first, 10), accumulating(first, 1)));
}

/// So deep a model is far past its cards, where the allocator gives back its cache for almost every request.
void scaleDepth(Scorecard& card) {
    std::vector<std::pair<const char*, Json>> strategies = scaledStrategies();
    strategies.insert(strategies.end(), {{"DDP", {{"kind", "ddp"}}},
                                         {"Gemini auto", {{"kind", "colossalai_gemini"}, {"placement_policy", "auto"}}},
                                         {"device map", {{"kind", "device_map"}}}});
    for (const auto& [name, strategy] : strategies) {
        const PlanDocument plan = planOn("llama-3-8b", 8, strategy);
        const auto secondsFor = [&](int layers) {
            const PlanDocument deep =
                plan.with("model", {{"config", plan.modelConfig()}}).with("model.config.num_hidden_layers", layers);
            return timed([&] { (void)advised(deep); }).processor;
        };
        card.atMost(fmt::format("4,096 layers over 512, with advice, {}", name), secondsFor(4096) / secondsFor(512),
                    16);
    }
}

void scaleSearch(Scorecard& card, bool withExhaustive) {
    const PlanDocument plan = PlanDocument::parse(resourceText("examples/llama-zero2-8-v100.json"))
                                  .with("training.micro_batch", 8)
                                  .with("training.sequence_length", 2048)
                                  .with("cluster.host_memory", "256GiB");
    SearchResult found;
    const Seconds search = timed([&] { found = makeItFit(plan); });
    std::vector<double> predictions(21);
    for (double& each : predictions)
        each = timed([&] { (void)predict(plan.resolve()); }).processor;
    card.note("Combinations searched", static_cast<double>(found.examined), "at least 10000", found.examined >= 10000);
    card.note("  of which simulated in full", static_cast<double>(found.simulated));
    card.atMost(fmt::format("Search over one prediction of its plan, by the clock, on {} cores",
                            std::thread::hardware_concurrency()),
                search.wall / medianOf(predictions), 500);
    card.note("  in processor time, over all cores", search.processor / medianOf(predictions));
    if (!withExhaustive)
        return;
    // Four layers on smaller cards, so that simulating every combination takes a minute and not a quarter of an hour.
    const PlanDocument shallow = plan.with("model", {{"config", plan.modelConfig()}})
                                     .with("model.config.num_hidden_layers", 4)
                                     .with("cluster.gpus.0.memory", "7GiB")
                                     .with("training.micro_batch", 2);
    SearchResult all;
    const Seconds bounded = timed([&] { found = makeItFit(shallow); });
    const Seconds exhaustive = timed([&] { all = makeItFit(shallow, {.isExhaustive = true}); });
    card.note("Combinations searched exhaustively, with four layers", static_cast<double>(all.examined),
              "at least 10000", all.examined >= 10000);
    card.atMost("Search over the mean prediction of a combination, in processor time",
                bounded.processor / (exhaustive.processor / static_cast<double>(all.simulated)), 500);
    const bool agrees = !all.candidates.empty() && !found.candidates.empty() &&
                        all.candidates.front().document == found.candidates.front().document;
    card.note("Best plan is the exhaustive search's", agrees ? 1 : 0, "1", agrees);
}

double peakMegabytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

} // namespace

int main(int argc, char** argv) try {
    const bool isQuick = argc == 2 && std::string_view(argv[1]) == "--quick";
    if (argc > 1 && !isQuick)
        throw InputError({}, "usage: what_if_benchmark [--quick]; --quick leaves out the exhaustive search");
    Scorecard card;
    scalePredictions(card);
    scaleSearch(card, !isQuick);
    card.atMost("Peak resident memory, MB", peakMegabytes(), 300);
    scaleDepth(card);
    return card.allMet() ? 0 : 1;
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
}
