#include "core/plan/strategy/colossalai_options.h"
#include "core/simulation/optimizer.h"
#include "core/simulation/strategies/drivers.h"
#include "core/simulation/strategies/saving.h"
#include "core/simulation/strategies/whole_model.h"

#include <utility>

namespace headroom::sim {
namespace {

/// LowLevelZeroOptimizer with HybridAdam: whole weights, and each tensor's master copy split evenly among the ranks.
/// Follows colossalai/zero/low_level/low_level_optim.py: LowLevelZeroOptimizer.
class LowLevelZeroStrategy : public Strategy {
public:
    explicit LowLevelZeroStrategy(Process& process)
        : Strategy(process), options_(*plan.strategy->as<LowLevelZeroOptions>()), type_(training.weights),
          hasMasters_(options_.masterWeights && (type_ != DType::Fp32 || options_.cpuOffload)),
          masterPlace_(options_.cpuOffload ? Place::host() : Place()), weights_(engine, plan),
          optimizer_(Optimizer::withOwnKernel(engine, training)), gradients_(model.parameters.size()),
          reduced_(gradients_.size()) {}

    void load() override { weights_.loadAll(); }

    /// Follows colossalai/zero/low_level/low_level_optim.py: _create_master_param_current_rank.
    void setUp() override {
        for (const ParameterId parameter : trainedParameters) {
            if (options_.masterWeights) {
                const Storage clone = share(parameter, type_, Category::MasterWeights);
                masters_.push_back(hasMasters_ ? widened(parameter, Category::MasterWeights) : clone);
            }
            optimizer_.add({Shape::flat(shareOf(parameter)), options_.masterWeights ? DType::Fp32 : type_, masterPlace_,
                            model[parameter].module});
        }
    }

    void onGradient(ParameterId parameter, Tensor gradient) override {
        if (Storage& held = gradients_[indexOf(parameter)]; !held)
            held = gradient.storage();
        gradient.reset();
        if (options_.stage == 2 || (options_.overlapCommunication && atBoundary_))
            addToBucket(parameter);
    }

    void step() override {
        std::vector<Storage> fp32Gradients;
        for (const ParameterId parameter : trainedParameters)
            fp32Gradients.push_back(hasMasters_ ? widened(parameter, Category::Gradients) : Storage());
        for (const ParameterId parameter : trainedParameters)
            share(parameter, DType::Fp64, Category::Temporaries);
        optimizer_.step();
        fp32Gradients.clear();
        gatherWeights();
        reduced_.assign(reduced_.size(), {});
    }

    void save(SaveKind kind) override {
        // An unsharded checkpoint collects both moments of every parameter before it writes any.
        const bool collects = kind == SaveKind::Full && process.rank == Rank{0};
        const Storage moments =
            collects ? allocateFlat("the whole optimizer state", model.trainableCount() * 2,
                                    options_.masterWeights ? DType::Fp32 : type_, Category::Buffers, Place::host())
                     : Storage();
        for (const ParameterId parameter : trainedParameters)
            allocateFor(parameter, Shape::flat(shareOf(parameter) * worldSize()), DType::Fp32, Category::Buffers);
        if (process.rank == Rank{0})
            saveOneByOne(engine, weights_.parameters());
    }

private:
    [[nodiscard]] Elements shareOf(ParameterId parameter) const {
        return ceilDiv(model[parameter].elements(), worldSize());
    }

    Storage share(ParameterId parameter, DType type, Category category, Place place = {}) {
        return allocateFor(parameter, Shape::flat(shareOf(parameter)), type, category, place);
    }

    /// An fp32 copy of the rank's share. It is cast on the GPU, and then moved to the host under offload.
    Storage widened(ParameterId parameter, Category category) {
        const Storage cast = type_ != DType::Fp32 ? share(parameter, DType::Fp32, category) : Storage();
        return options_.cpuOffload ? share(parameter, DType::Fp32, category, masterPlace_) : cast;
    }

    void beforeMicroBatch(MicroBatch microBatch) override { atBoundary_ = microBatch.last; }

    void addToBucket(ParameterId parameter) {
        if (bucketElements_ + model[parameter].elements() > options_.bucketSize)
            reduceBucket();
        bucketElements_ += shareOf(parameter) * worldSize();
        inBucket_.push_back(parameter);
    }

    /// Follows colossalai/zero/low_level/low_level_optim.py: _run_reduction.
    void reduceBucket() {
        if (inBucket_.empty())
            return;
        engine.ledger().synchronize();
        for (const ParameterId parameter : inBucket_)
            if (shareOf(parameter) * worldSize() != model[parameter].elements())
                gradients_[indexOf(parameter)] =
                    allocateFor(parameter, Shape::flat(shareOf(parameter) * worldSize()), type_, Category::Gradients);
        const Category category = options_.stage == 1 ? Category::Gradients : Category::Buffers;
        const Storage flat = inBucket_.size() * worldSize() > 1
                                 ? allocateFlat("flattened gradients", bucketElements_, type_, category)
                                 : gradients_[indexOf(inBucket_.front())];
        if (options_.overlapCommunication)
            flat.useOnOtherStream();
        const Storage kept =
            options_.stage == 1
                ? flat
                : allocateFlat("reduced gradients", bucketElements_ / worldSize(), type_, Category::Gradients, {},
                               options_.overlapCommunication ? Stream::Reduce : Stream::Compute);
        for (const ParameterId parameter : std::exchange(inBucket_, {})) {
            gradients_[indexOf(parameter)].reset();
            if (!reduced_[indexOf(parameter)])
                reduced_[indexOf(parameter)] = kept;
        }
        bucketElements_ = {};
    }

    void afterBackward(MicroBatch microBatch) override {
        if (options_.stage == 1 && !options_.overlapCommunication && microBatch.last)
            for (const ParameterId parameter : trainedParameters)
                addToBucket(parameter);
        reduceBucket();
        engine.ledger().synchronize();
    }

    /// Small shards are gathered together, through a flat copy; large ones straight into their weights.
    /// Follows colossalai/zero/low_level/bookkeeping/tensor_bucket.py: TensorBucket.all_gather.
    void gatherWeights() {
        std::vector<Storage> waiting;
        Elements elements;
        const auto flush = [&] {
            const Storage flat =
                waiting.size() > 1 ? allocateFlat("updated shards", elements, type_, Category::Buffers) : Storage();
            allocateFlat("gathered weights", std::exchange(elements, {}) * worldSize(), type_, Category::Buffers);
            waiting.clear();
        };
        for (const ParameterId parameter : trainedParameters) {
            const Storage uploaded = options_.cpuOffload ? share(parameter, DType::Fp32, Category::Buffers) : Storage();
            const Storage updated =
                hasMasters_ && type_ != DType::Fp32 ? share(parameter, type_, Category::Buffers) : uploaded;
            if (shareOf(parameter) > options_.bucketSize)
                continue;
            if (elements + shareOf(parameter) > options_.bucketSize)
                flush();
            waiting.push_back(updated);
            elements += shareOf(parameter);
        }
        flush();
    }

    const LowLevelZeroOptions& options_;
    const DType type_;
    const bool hasMasters_; ///< in another type or place than the weights
    const Place masterPlace_;
    bool atBoundary_ = true;
    WholeModel weights_;
    Optimizer optimizer_;
    std::vector<Storage> masters_;
    std::vector<Storage> gradients_;
    std::vector<Storage> reduced_;
    std::vector<ParameterId> inBucket_;
    Elements bucketElements_;
};

StrategyEvidence lowLevelZeroEvidence(const Plan& plan) {
    const auto& options = *plan.strategy->as<LowLevelZeroOptions>();
    return {.formulaStage = options.stage, .formulaOffloadsOptimizer = options.cpuOffload};
}

} // namespace

StrategySimulation simulationOf(StrategyTag<LowLevelZeroOptions> /*tag*/) {
    return {{makeStrategy<LowLevelZeroStrategy>, makeWholeFrozenModel, alikeButForSaving}, lowLevelZeroEvidence};
}

} // namespace headroom::sim
