#include "core/plan/sharding/flat_partition.h"
#include "runtime/device/out_of_memory.h"
#include "runtime/train/strategies/zero.h"

#include <utility>

namespace headroom::runtime {
namespace {

/// Whole weights on every rank, and one flat share of the optimizer.
class Zero1And2 : public ZeroStrategy {
public:
    explicit Zero1And2(Executor& executor)
        : ZeroStrategy(executor), partition_(model, world.size(), options.roundRobinGradients),
          rank_(static_cast<Rank>(world.member())), gradients_(model.parameters.size()),
          ownedStarts_(model.parameters.size()) {
        Elements next;
        for (const ParameterId parameter : trainedParameters) {
            if (partition_.ownedPart(parameter, rank_).isZero())
                continue;
            owned_.push_back(parameter);
            ownedStarts_[indexOf(parameter)] = std::exchange(next, next + elementsOf(parameter));
        }
    }

    void load() override { loadWholeModel(); }

    void setUp() override {
        flattenWeights();
        Tensor clone = copyOf(world.partOf(flatWeights_), "master weights", weightType, Category::MasterWeights);
        if (!offloadsOptimizer) {
            master_ = inType(clone, "master weights", DType::Fp32, Category::MasterWeights);
            clone = {};
            // DeepSpeed makes a gradient for the master weights here, and drops it unused.
            zeros("flat fp32 gradients", partition_.share(), DType::Fp32, Category::Gradients);
            return optimizer.add(master_);
        }
        stagedWeights_ = copyOf(clone, "staged weights", weightType, Category::Buffers, hostSide);
        master_ = copyOf(stagedWeights_, "master weights", DType::Fp32, Category::MasterWeights, hostSide);
        hostGradient_ = zeros("flat fp32 gradients", partition_.share(), DType::Fp32, Category::Gradients, hostSide);
        optimizer.add(master_);
    }

    void beforeMicroBatch() override {
        if (!offloadsOptimizer || staging_)
            return;
        Elements largest;
        for (const ParameterId parameter : trainedParameters)
            largest = std::max(largest, elementsOf(parameter));
        staging_ = executor.flat("offload scratch", largest, weightType, Category::Buffers);
    }

    void onGradient(ParameterId parameter, Tensor gradient) override {
        while (buckets_.size() < (options.overlapCommunication ? 2U : 1U))
            buckets_.push_back(executor.flat("reduce bucket", options.reduceBucketSize, weightType, Category::Buffers));
        accumulate(gradients_[indexOf(parameter)], std::exchange(gradient, {}));
        if (options.stage == 2 || (options.overlapCommunication && atBoundary))
            addToBucket(parameter);
    }

    void afterBackward() override {
        if (options.stage == 1 && !atBoundary)
            return;
        if (options.stage == 1 && !options.overlapCommunication)
            for (const ParameterId parameter : trainedParameters)
                addToBucket(parameter);
        reduceBucket();
        if (ownedGradients_)
            accumulate(summed_, std::exchange(ownedGradients_, {}));
        hasHostSums_ = !atBoundary;
        buckets_.clear();
        gradients_.assign(gradients_.size(), {});
    }

    void step() override {
        if (!offloadsOptimizer)
            for (const ParameterId parameter : owned_)
                addToNorm(
                    ownedPartOf(summed_.part(ownedStarts_[indexOf(parameter)], elementsOf(parameter)), parameter));
        const GradientFactor factor = finishNorm();
        optimizer.step(std::array{offloadsOptimizer ? hostGradient_ : flattenGradients()}, factor);
        if (offloadsOptimizer)
            executor.copy(stagedWeights_, master_);
        executor.copy(world.partOf(flatWeights_), offloadsOptimizer ? stagedWeights_ : master_);
        world.allGather(flatWeights_).wait();
    }

private:
    /// Where this rank's part of a parameter starts in its share.
    [[nodiscard]] Elements startInShare(ParameterId parameter) const {
        return std::max(partition_.startOf(parameter) - partition_.share() * world.member(), Elements());
    }

    [[nodiscard]] Tensor ownedPartOf(const Tensor& whole, ParameterId parameter) const {
        return whole.part(std::max(partition_.share() * world.member() - partition_.startOf(parameter), Elements()),
                          partition_.ownedPart(parameter, rank_));
    }

    void flattenWeights() {
        const auto flatten = [&](Side side) {
            flatWeights_ =
                zeros("flat weights", partition_.share() * world.size(), weightType, Category::Parameters, side);
            for (const ParameterId parameter : trainedParameters)
                executor.copy(flatWeights_.part(partition_.startOf(parameter), elementsOf(parameter)),
                              executor.placed(parameter));
            for (const ParameterId parameter : trainedParameters)
                executor.place(parameter, {});
        };
        try {
            flatten(Side::Device);
        } catch (const OutOfMemoryError&) { // DeepSpeed too goes through the host when two copies do not fit
            flatten(Side::Host);
            flatWeights_ = copyOf(flatWeights_, "flat weights", weightType, Category::Parameters);
        }
        for (const ParameterId parameter : trainedParameters)
            executor.place(parameter, flatWeights_.part(partition_.startOf(parameter), elementsOf(parameter)));
    }

    void addToBucket(ParameterId parameter) {
        const Elements elements = elementsOf(parameter);
        if (bucketElements_ + elements > options.reduceBucketSize)
            reduceBucket();
        Tensor& gradient = gradients_[indexOf(parameter)];
        if (elements <= options.reduceBucketSize) {
            executor.copy(buckets_.front().part(bucketElements_, elements), gradient);
            gradient = buckets_.front().part(bucketElements_, elements);
        } else if (offloadsOptimizer) {
            gradient = copyOf(gradient, "gradient", weightType, Category::Gradients);
        }
        bucketElements_ += elements;
        inBucket_.push_back(parameter);
    }

    /// Runs of slices with more than one owner are flattened into a copy for the collective.
    void allReduceBucket(const Tensor& values) {
        std::vector<FlatPartition::Slice> pieces;
        for (const ParameterId parameter : inBucket_) {
            for (const FlatPartition::Slice& slice : partition_.slicesOf(parameter)) {
                if (!pieces.empty() && pieces.back().owner == slice.owner)
                    pieces.back().elements += slice.elements;
                else
                    pieces.push_back(slice);
            }
        }
        Elements start;
        Elements length;
        for (std::size_t index = 0, first = 0; index < pieces.size(); ++index) {
            length += pieces[index].elements;
            if (length <= options.reduceBucketSize && index + 1 < pieces.size())
                continue;
            const Tensor run = values.part(start, length);
            const Tensor flat = index > first ? copyOf(run, "flattened gradients", weightType, Category::Buffers) : run;
            world.allReduce(flat).wait();
            executor.copy(run, flat);
            start += std::exchange(length, {});
            first = index + 1;
        }
    }

    void reduceBucket() {
        if (inBucket_.empty())
            return;
        allReduceBucket(bucketElements_ > options.reduceBucketSize ? gradients_[indexOf(inBucket_.front())]
                                                                   : buckets_.front());
        for (const ParameterId parameter : std::exchange(inBucket_, {})) {
            const bool owns = !partition_.ownedPart(parameter, rank_).isZero();
            if (owns)
                keepReduced(parameter, gradients_[indexOf(parameter)]);
            if (owns ? atBoundary || !offloadsOptimizer : options.stage == 2)
                gradients_[indexOf(parameter)].reset();
        }
        bucketElements_ = {};
        std::swap(buckets_.front(), buckets_.back());
    }

    void keepReduced(ParameterId parameter, const Tensor& gradient) {
        if (!offloadsOptimizer) {
            if (!ownedGradients_)
                ownedGradients_ =
                    executor.flat("owned gradients", partition_.touchedBy(rank_), weightType, Category::Gradients);
            return executor.copy(ownedGradients_.part(ownedStarts_[indexOf(parameter)], elementsOf(parameter)),
                                 gradient);
        }
        Tensor part = ownedPartOf(gradient, parameter);
        if (!atBoundary && !hostSums_)
            hostSums_ =
                executor.flat("accumulated gradients", partition_.share(), weightType, Category::Gradients, hostSide);
        if (hostSums_) {
            accumulateOnHost(hostSums_.part(startInShare(parameter), part.elements()), part,
                             staging_.part({}, part.elements()), !hasHostSums_);
            part = staging_.part({}, part.elements());
        }
        if (!atBoundary)
            return;
        addToNorm(part);
        executor.copy(hostGradient_.part(startInShare(parameter), part.elements()),
                      inType(part, "gradient in fp32", DType::Fp32, Category::Temporaries));
    }

    Tensor flattenGradients() {
        const Tensor summed = std::exchange(summed_, {});
        if (owned_.size() == 1 && weightType == DType::Fp32)
            return ownedPartOf(summed, owned_.front());
        const bool isOnePiece = owned_.size() == 1;
        const Tensor flat =
            zeros("flat gradients", partition_.share(), isOnePiece ? DType::Fp32 : weightType, Category::Gradients);
        for (const ParameterId parameter : owned_) {
            const Tensor part =
                ownedPartOf(summed.part(ownedStarts_[indexOf(parameter)], elementsOf(parameter)), parameter);
            executor.copy(flat.part(startInShare(parameter), part.elements()), part);
        }
        return inType(flat, "flat fp32 gradients", DType::Fp32, Category::Gradients);
    }

    const FlatPartition partition_;
    const Rank rank_;
    std::vector<Tensor> gradients_;
    std::vector<ParameterId> owned_;
    std::vector<Elements> ownedStarts_; ///< by parameter, in ownedGradients_ and summed_
    Tensor flatWeights_;
    Tensor master_;
    std::vector<Tensor> buckets_;
    std::vector<ParameterId> inBucket_;
    Elements bucketElements_;
    Tensor ownedGradients_; ///< this micro-batch's, whole
    Tensor summed_;
    Tensor stagedWeights_;
    Tensor staging_;
    Tensor hostGradient_;
    Tensor hostSums_;
    bool hasHostSums_ = false;
};

} // namespace

std::unique_ptr<Strategy> makeZero1Or2(Executor& executor) {
    return std::make_unique<Zero1And2>(executor);
}

} // namespace headroom::runtime
