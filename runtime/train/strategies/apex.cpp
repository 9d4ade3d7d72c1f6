#include "core/plan/sharding/apex_buckets.h"
#include "runtime/kernels/kernel_list.h"
#include "runtime/train/optimizer.h"
#include "runtime/train/strategies/strategy.h"

#include <utility>

namespace headroom::runtime {
namespace {

/// DistributedFusedAdam: buckets of one size, each cut evenly among the ranks.
class ApexStrategy : public Strategy {
public:
    explicit ApexStrategy(Executor& executor)
        : Strategy(executor), options_(*plan.strategy->as<ApexOptions>()), layout_(model, options_, world.size()),
          optimizer_(executor, true), buckets_(layout_.filled.size()), inBucket_(buckets_.size()) {
        for (const ParameterId parameter : trainedParameters)
            for (std::size_t index = layout_.firstOf(parameter); index <= layout_.lastOf(parameter); ++index)
                inBucket_[index].push_back(parameter);
    }

    void load() override { loadWholeModel(); }

    void setUp() override {
        for (std::size_t index = 0; index < buckets_.size(); ++index) {
            masters_.push_back(zeros("master weights", layout_.share, options_.stateType, Category::MasterWeights));
            for (const ParameterId parameter : inBucket_[index]) {
                const auto [ofMaster, ofWeight] =
                    overlap(masters_.back(), startOf(index) + layout_.share * world.member(),
                            executor.placed(parameter), parameter);
                executor.copy(ofMaster, ofWeight);
            }
            optimizer_.add(masters_.back());
        }
        optimizer_.step(std::vector<Tensor>(buckets_.size()), std::nullopt); // its state exists from the start
        if (options_.contiguousParameters)
            moveWeightsToBuffer();
        if (options_.contiguousGradients)
            gradientBuffer_ = zeros("gradient buffer", layout_.total(), options_.gradientType, Category::Gradients);
    }

    void onGradient(ParameterId parameter, Tensor gradient) override {
        for (std::size_t index = layout_.firstOf(parameter); index <= layout_.lastOf(parameter); ++index) {
            Tensor& sums = buckets_[index].gradients;
            if (!sums)
                sums = gradientBuffer_
                           ? gradientBuffer_.part(startOf(index), layout_.size)
                           : zeros("gradient bucket", layout_.size, options_.gradientType, Category::Gradients);
            auto [ofBucket, ofGradient] = overlap(sums, startOf(index), gradient, parameter);
            accumulate(ofBucket, ofGradient);
        }
        gradient.reset();
        for (std::size_t index = layout_.firstOf(parameter); atBoundary && index <= layout_.lastOf(parameter); ++index)
            if (++buckets_[index].arrived == layout_.fragments[index] && options_.overlapsGradients)
                reduce(index);
    }

    void afterBackward() override {
        for (std::size_t index = 0; atBoundary && !options_.overlapsGradients && index < buckets_.size(); ++index)
            reduce(index);
        reduction_.wait();
        inFlight_.reset();
    }

    void step() override {
        std::vector<Tensor> gradients;
        double squares = 0;
        for (const Bucket& bucket : buckets_)
            squares += squaresOf(gradients.emplace_back(bucket.reduced));
        optimizer_.step(gradients, factorFor(world.sum(squares)));
        std::vector<Tensor> updated;
        for (const Tensor& master : masters_)
            updated.push_back(
                weightBuffer_ ? master : inType(master, "updated weights", options_.parameterType, Category::Buffers));
        for (std::size_t index = 0; index < buckets_.size(); ++index)
            gather(index, updated[index]);
        buckets_.assign(buckets_.size(), {});
        if (gradientBuffer_)
            executor.launch(gradientBuffer_, {Fill{gradientBuffer_}});
    }

private:
    struct Bucket {
        Tensor gradients;
        Tensor reduced;
        int arrived = 0;
    };

    [[nodiscard]] Elements startOf(std::size_t bucket) const {
        return layout_.size * static_cast<std::int64_t>(bucket);
    }

    /// The same elements in a stretch of the buckets that begins at `start`, and in a parameter's own tensor.
    [[nodiscard]] std::pair<Tensor, Tensor> overlap(const Tensor& stretch, Elements start, const Tensor& own,
                                                    ParameterId parameter) const {
        const Elements ownStart = layout_.startOf[indexOf(parameter)];
        const Elements first = std::max(start, ownStart);
        const Elements length = std::min(start + stretch.elements(), layout_.endOf[indexOf(parameter)]) - first;
        if (length <= Elements())
            return {stretch.part({}, {}), own.part({}, {})};
        return {stretch.part(first - start, length), own.part(first - ownStart, length)};
    }

    void moveWeightsToBuffer() {
        weightBuffer_ = zeros("weight buffer", layout_.total(), options_.parameterType, Category::Parameters);
        for (const ParameterId parameter : trainedParameters) {
            const Tensor view = weightBuffer_.part(layout_.startOf[indexOf(parameter)], elementsOf(parameter));
            executor.copy(view, executor.placed(parameter));
            if (view.type == executor.placed(parameter).type)
                executor.place(parameter, view);
        }
    }

    void reduce(std::size_t index) {
        reduction_.wait();
        inFlight_ = std::exchange(buckets_[index].gradients, {});
        Tensor& reduced = buckets_[index].reduced;
        reduced = world.size() > 1
                      ? executor.flat("reduced gradients", layout_.share, options_.gradientType, Category::Gradients)
                      : inFlight_;
        reduction_ = world.reduceScatter(inFlight_, reduced);
    }

    void gather(std::size_t index, const Tensor& own) {
        const Tensor whole = weightBuffer_      ? weightBuffer_.part(startOf(index), layout_.size)
                             : world.size() > 1 ? executor.flat("gathered bucket", layout_.size, options_.parameterType,
                                                                Category::Buffers)
                                                : own;
        executor.copy(world.partOf(whole), own);
        world.allGather(whole).wait();
        for (const ParameterId parameter : inBucket_[index]) {
            const auto [ofBucket, ofWeight] = overlap(whole, startOf(index), executor.placed(parameter), parameter);
            executor.copy(ofWeight, ofBucket);
        }
    }

    const ApexOptions& options_;
    const ApexBuckets layout_;
    Optimizer optimizer_;
    std::vector<Bucket> buckets_;
    std::vector<std::vector<ParameterId>> inBucket_;
    std::vector<Tensor> masters_;
    Tensor weightBuffer_;
    Tensor gradientBuffer_;
    Tensor inFlight_;
    Transfer reduction_;
};

} // namespace

StrategyMaker makerOf(StrategyTag<ApexOptions> /*tag*/) {
    return [](Executor& executor) -> std::unique_ptr<Strategy> { return std::make_unique<ApexStrategy>(executor); };
}

} // namespace headroom::runtime
