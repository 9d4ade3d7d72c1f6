// The optimizer wrappers under which every rank keeps all gradients: those of stage 0, and BF16_Optimizer.
#include "core/plan/sharding/flat_partition.h"
#include "core/simulation/strategies/deepspeed/deepspeed.h"
#include "core/simulation/strategies/saving.h"

#include <array>

namespace headroom::sim {
namespace {

constexpr Elements engineAllReduceRun{500'000'000}; // MEMORY_OPT_ALLREDUCE_SIZE

/// Stage 0 in fp32, where the optimizer runs unwrapped.
/// Follows deepspeed/runtime/engine.py: buffered_allreduce_fallback.
class UnwrappedStage0 : public DeepSpeedStrategy {
public:
    using DeepSpeedStrategy::DeepSpeedStrategy;

    void setUp() override {
        for (const ParameterId parameter : trainedParameters)
            optimizer.add({model[parameter].shape, DType::Fp32, {}, model[parameter].module});
    }

    void step() override {
        optimizer.step();
        dropGradients();
    }

    void save(SaveKind kind) override {
        saveReplicatedWeights(kind, flatWeights);
        if (process.rank != Rank{0})
            return;
        saveOneByOne(engine, masters);
        saveOneByOne(engine, optimizer.state());
    }

protected:
    void afterBackward(MicroBatch microBatch) override {
        if (microBatch.last)
            allReduceInRuns(trainedSizes(), engineAllReduceRun, weightType, Stream::Compute);
    }

    void dropGradients() {
        for (Storage& gradient : gradients)
            gradient.reset();
    }

    /// One tensor for each trained parameter.
    std::vector<Storage> likeEach(DType type, Category category) {
        std::vector<Storage> tensors;
        tensors.reserve(trainedParameters.size());
        for (const ParameterId parameter : trainedParameters)
            tensors.push_back(allocateFor(parameter, model[parameter].shape, type, category));
        return tensors;
    }

    Storage flatWeights;
    std::vector<Storage> masters;
};

/// FP16_UnfusedOptimizer: a master copy of each tensor.
/// Follows deepspeed/runtime/fp16/unfused_optimizer.py: FP16_UnfusedOptimizer.
class UnfusedStage0 : public UnwrappedStage0 {
public:
    using UnwrappedStage0::UnwrappedStage0;

    void setUp() override {
        for (const ParameterId parameter : trainedParameters) {
            const Storage clone = allocateFor(parameter, model[parameter].shape, weightType, Category::Temporaries);
            masters.push_back(allocateFor(parameter, model[parameter].shape, DType::Fp32, Category::MasterWeights));
        }
        UnwrappedStage0::setUp();
        const std::vector<Storage> zeros = likeEach(weightType, Category::Gradients);
        step();
    }

    void step() override {
        const std::vector<Storage> widened = likeEach(DType::Fp32, Category::Gradients);
        UnwrappedStage0::step();
    }
};

/// FP16_Optimizer, which wraps FusedAdam: one flat master copy.
/// Follows deepspeed/runtime/fp16/fused_optimizer.py: FP16_Optimizer.
class FusedStage0 : public UnwrappedStage0 {
public:
    using UnwrappedStage0::UnwrappedStage0;

    void setUp() override {
        {
            const std::vector<Storage> clones = likeEach(weightType, Category::Temporaries);
            flatWeights = whole("flat weights", weightType, Category::Parameters);
        }
        for (const ParameterId parameter : trainedParameters)
            weights.release(parameter);
        {
            const Storage clone = whole("copy of the weights", weightType, Category::Temporaries);
            masters.push_back(whole("master weights", DType::Fp32, Category::MasterWeights));
        }
        optimizer.add({Shape::flat(model.trainableCount())});
        const Storage zeros = whole("flat fp32 gradients", DType::Fp32, Category::Gradients);
        optimizer.step();
    }

    void step() override {
        std::vector<Storage> widened = likeEach(DType::Fp32, Category::Gradients);
        const Storage flat = whole("flat fp32 gradients", DType::Fp32, Category::Gradients);
        widened.clear();
        dropGradients();
        optimizer.step();
    }

private:
    Storage whole(Name name, DType type, Category category) {
        return allocateFlat(name, model.trainableCount(), type, category);
    }
};

/// BF16_Optimizer: the master weights and moments are sharded, the fp32 gradients are not.
/// Follows deepspeed/runtime/bf16_optimizer.py: BF16_Optimizer.
class Bf16OptimizerStage1 : public UnwrappedStage0 {
public:
    using UnwrappedStage0::UnwrappedStage0;

    void setUp() override {
        const Elements share = flatShareOf(model.trainableCount(), worldSize());
        flatWeights = allocateFlat("flat weights", share * worldSize(), weightType, Category::Parameters);
        for (const ParameterId parameter : trainedParameters)
            weights.release(parameter);
        {
            const Storage clone = allocateFlat("copy of the weights", share, weightType, Category::Temporaries);
            masters.push_back(allocateFlat("master weights", share, DType::Fp32, Category::MasterWeights));
        }
        sums_ = allocateFlat("flat fp32 gradients", share * worldSize(), DType::Fp32, Category::Gradients);
        optimizer.add({Shape::flat(share)});
    }

    void save(SaveKind kind) override {
        saveReplicatedWeights(kind, flatWeights);
        saveOneByOne(engine, masters);
        saveOneByOne(engine, optimizer.state());
    }

private:
    void afterBackward(MicroBatch microBatch) override {
        for (const ParameterId parameter : trainedParameters)
            allocateFor(parameter, model[parameter].shape, DType::Fp32, Category::Temporaries);
        // The engine reduces the flat buffer as one tensor. So it needs no flattened copy, but any cast is of the whole
        // buffer.
        if (microBatch.last)
            allReduceInRuns(std::array{sums_.record().shape.elements()}, engineAllReduceRun, DType::Fp32,
                            Stream::Compute);
    }

    Storage sums_;
};

} // namespace

std::unique_ptr<Strategy> makeDeepSpeedStage0(Process& process) {
    if (process.plan.training.weights == DType::Fp32)
        return makeStrategy<UnwrappedStage0>(process);
    return process.plan.strategy->as<DeepSpeedOptions>()->configNamesOptimizer ? makeStrategy<FusedStage0>(process)
                                                                               : makeStrategy<UnfusedStage0>(process);
}

std::unique_ptr<Strategy> makeDeepSpeedBf16Optimizer(Process& process) {
    return makeStrategy<Bf16OptimizerStage1>(process);
}

} // namespace headroom::sim
