#include "core/plan/strategy/colossalai_options.h"
#include "runtime/kernels/kernel_list.h"
#include "runtime/train/optimizer.h"
#include "runtime/train/strategies/strategy.h"

#include <utility>

namespace headroom::runtime {
namespace {

/// ColossalAI's LowLevelZero: whole weights, and each tensor's master copy split evenly among the ranks.
class LowLevelZero : public Strategy {
public:
    explicit LowLevelZero(Executor& executor)
        : Strategy(executor), options_(*plan.strategy->as<LowLevelZeroOptions>()), type_(plan.training.weights),
          masterSide_(options_.cpuOffload ? Side::Host : Side::Device), optimizer_(executor, true),
          masters_(model.parameters.size()), gradients_(masters_.size()), reduced_(masters_.size()) {}

    void load() override { loadWholeModel(); }

    void setUp() override {
        for (const ParameterId parameter : trainedParameters) {
            const Tensor clone = zeros("master weights", shareOf(parameter), type_, Category::MasterWeights);
            const Elements start = std::min(shareOf(parameter) * world.member(), elementsOf(parameter));
            const Elements filled = std::min(shareOf(parameter), elementsOf(parameter) - start);
            executor.copy(clone.part({}, filled), executor.placed(parameter).part(start, filled));
            masters_[indexOf(parameter)] = widened(clone, "master weights", Category::MasterWeights);
            optimizer_.add(masters_[indexOf(parameter)]);
        }
    }

    void onGradient(ParameterId parameter, Tensor gradient) override {
        accumulate(gradients_[indexOf(parameter)], std::exchange(gradient, {}));
        if (options_.stage == 2 || (options_.overlapCommunication && atBoundary))
            addToBucket(parameter);
    }

    void afterBackward() override {
        if (options_.stage == 1 && !options_.overlapCommunication && atBoundary)
            for (const ParameterId parameter : trainedParameters)
                addToBucket(parameter);
        reduceBucket();
    }

    void step() override {
        std::vector<Tensor> gradients;
        for (const ParameterId parameter : trainedParameters)
            gradients.push_back(widened(reduced_[indexOf(parameter)], "fp32 gradient", Category::Gradients));
        double squares = 0;
        for (const ParameterId parameter : trainedParameters) {
            // ColossalAI takes each norm from an fp64 copy. The kernels have no fp64, so half of that copy's bytes
            // serve.
            const Tensor copy =
                executor.flat("copy for the norm", shareOf(parameter) * 2, DType::Fp32, Category::Temporaries)
                    .part({}, shareOf(parameter));
            executor.copy(copy, reduced_[indexOf(parameter)]);
            squares += squaresOf(copy);
        }
        optimizer_.step(gradients, factorFor(world.sum(squares)));
        gradients.clear();
        gatherWeights();
        reduced_.assign(reduced_.size(), {});
    }

private:
    struct UpdatedShard {
        ParameterId parameter;
        Tensor values;
    };

    [[nodiscard]] Elements shareOf(ParameterId parameter) const { return ceilDiv(elementsOf(parameter), world.size()); }

    Tensor widened(const Tensor& share, const char* name, Category category) {
        return options_.cpuOffload ? copyOf(share, name, DType::Fp32, category, masterSide_)
                                   : inType(share, name, DType::Fp32, category);
    }

    void addToBucket(ParameterId parameter) {
        if (bucketElements_ + elementsOf(parameter) > options_.bucketSize)
            reduceBucket();
        bucketElements_ += shareOf(parameter) * world.size();
        inBucket_.push_back(parameter);
    }

    void reduceBucket() {
        if (inBucket_.empty())
            return;
        const Category category = options_.stage == 1 ? Category::Gradients : Category::Buffers;
        const Tensor flat = inBucket_.size() * world.size() > 1
                                ? executor.flat("flattened gradients", bucketElements_, type_, category)
                                : gradients_[indexOf(inBucket_.front())].part({}, bucketElements_);
        Elements start;
        for (const ParameterId parameter : inBucket_) {
            copyToStripe({flat, world.size(), start, shareOf(parameter)}, gradients_[indexOf(parameter)]);
            start += shareOf(parameter);
        }
        const Tensor own = options_.stage == 1 ? world.partOf(flat)
                                               : executor.flat("reduced gradients", start, type_, Category::Gradients);
        (options_.stage == 1 ? world.allReduce(flat) : world.reduceScatter(flat, own)).wait();
        start = {};
        for (const ParameterId parameter : std::exchange(inBucket_, {})) {
            gradients_[indexOf(parameter)].reset();
            accumulate(reduced_[indexOf(parameter)], own.part(start, shareOf(parameter)));
            start += shareOf(parameter);
        }
        bucketElements_ = {};
    }

    /// Small shards are gathered together.
    void gatherWeights() {
        std::vector<UpdatedShard> waiting;
        Elements elements;
        for (const ParameterId parameter : trainedParameters) {
            const Tensor& master = masters_[indexOf(parameter)];
            const Tensor uploaded =
                options_.cpuOffload ? copyOf(master, "updated shard", DType::Fp32, Category::Buffers) : master;
            const UpdatedShard shard{parameter, inType(uploaded, "updated shard", type_, Category::Buffers)};
            if (shareOf(parameter) > options_.bucketSize) {
                gather({shard}, shareOf(parameter));
                continue;
            }
            if (elements + shareOf(parameter) > options_.bucketSize)
                gather(std::exchange(waiting, {}), std::exchange(elements, {}));
            waiting.push_back(shard);
            elements += shareOf(parameter);
        }
        if (!waiting.empty())
            gather(waiting, elements);
    }

    void gather(const std::vector<UpdatedShard>& shards, Elements elements) {
        const Tensor own = shards.size() > 1 ? executor.flat("updated shards", elements, type_, Category::Buffers)
                                             : shards.front().values.part({}, elements);
        Elements start;
        if (shards.size() > 1)
            for (const auto& [parameter, values] : shards)
                executor.copy(own.part(std::exchange(start, start + shareOf(parameter)), shareOf(parameter)), values);
        const Tensor flat = executor.flat("gathered weights", elements * world.size(), type_, Category::Buffers);
        executor.copy(world.partOf(flat), own);
        world.allGather(flat).wait();
        start = {};
        for (const UpdatedShard& shard : shards) {
            copyFromStripe(executor.placed(shard.parameter), {flat, world.size(), start, shareOf(shard.parameter)});
            start += shareOf(shard.parameter);
        }
    }

    const LowLevelZeroOptions& options_;
    const DType type_;
    const Side masterSide_;
    Optimizer optimizer_;
    std::vector<Tensor> masters_;
    std::vector<Tensor> gradients_;
    std::vector<Tensor> reduced_;
    std::vector<ParameterId> inBucket_;
    Elements bucketElements_;
};

} // namespace

StrategyMaker makerOf(StrategyTag<LowLevelZeroOptions> /*tag*/) {
    return [](Executor& executor) -> std::unique_ptr<Strategy> { return std::make_unique<LowLevelZero>(executor); };
}

} // namespace headroom::runtime
