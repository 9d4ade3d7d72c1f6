#include "runtime/train/strategies/fsdp.h"

#include <utility>

namespace headroom::runtime {
namespace {

/// Each tensor is sharded by rows, and gathered through one buffer for its unit.
class Fsdp2 : public FsdpStrategy {
public:
    Fsdp2(Executor& executor, const Fsdp2Options& own)
        : FsdpStrategy(executor, own.shardSize), own_(own), hostSide_(own.pinMemory ? Side::Pinned : Side::Host),
          gathers_(units.modules.size()), shards_(model.parameters.size()), slots_(shards_.size()) {}

    void setUp() override {
        for (const std::vector<ParameterId>& parameters : units.parameters) {
            std::vector<Tensor> originals;
            for (const ParameterId parameter : parameters) {
                originals.push_back(
                    makeWeight(parameter, storedTypeOf(plan, parameter), shareOf(parameter) * sharers.size()));
                shards_[indexOf(parameter)] =
                    copyOf(sharers.partOf(originals.back()), "weight shard", originals.back().type,
                           Category::Parameters, options.cpuOffload ? hostSide_ : Side::Device);
            }
        }
        for (const ParameterId parameter : trainedParameters) {
            slots_[indexOf(parameter)] = shardGradients.size();
            shardGradients.emplace_back();
            optimizer.add(shards_[indexOf(parameter)]);
        }
    }

    void afterBackward() override {
        FsdpStrategy::afterBackward();
        reduceInput_.reset();
        allReduceInputs_.clear();
        for (Gather& gather : gathers_) {
            gather.transfer.wait();
            gather = {};
        }
    }

private:
    struct Gather {
        Tensor output;
        Transfer transfer;
    };

    [[nodiscard]] Elements shareOf(ParameterId parameter) const {
        const Shape& shape = model[parameter].shape;
        return shape.with(0, ceilDiv(shape[0], sharers.size())).elements();
    }

    [[nodiscard]] bool isUnsharded(int unit) const {
        return static_cast<bool>(executor.placed(units.parameters[unit].front()));
    }

    Tensor shardOnDevice(ParameterId parameter) {
        const Tensor& shard = shards_[indexOf(parameter)];
        return shard.isOnDevice() ? shard : copyOf(shard, "uploaded shard", shard.type, Category::Buffers);
    }

    void startGather(int unit) {
        Gather& gather = gathers_[unit];
        if (gather.output || isUnsharded(unit) || sharers.size() == 1)
            return;
        std::vector<Tensor> staged;
        Elements total;
        for (const ParameterId parameter : units.parameters[unit]) {
            staged.push_back(inType(shardOnDevice(parameter), "shard in the compute type", computeTypeOf(parameter),
                                    Category::Buffers));
            total += shareOf(parameter);
        }
        gather.output =
            executor.flat("all-gather output", total * sharers.size(), staged.front().type, Category::Buffers);
        Elements start;
        for (const Tensor& shard : staged)
            executor.copy(
                sharers.partOf(gather.output).part(std::exchange(start, start + shard.elements()), shard.elements()),
                shard);
        gather.transfer = sharers.allGather(gather.output);
    }

    /// Gives the buffer that the weights came through, if they had to be gathered.
    Tensor unshard(int unit) {
        if (isUnsharded(unit))
            return {};
        startGather(unit);
        Gather gather = std::exchange(gathers_[unit], {});
        gather.transfer.wait();
        Elements start;
        for (const ParameterId parameter : units.parameters[unit]) {
            const Tensor whole = executor.flat("gathered weight", shareOf(parameter) * sharers.size(),
                                               computeTypeOf(parameter), Category::Buffers);
            if (gather.output)
                copyFromStripe(whole, {gather.output, sharers.size(), start, shareOf(parameter)});
            else
                executor.copy(whole, whole.type == shards_[indexOf(parameter)].type ? shards_[indexOf(parameter)]
                                                                                    : shardOnDevice(parameter));
            executor.place(parameter, whole);
            start += shareOf(parameter);
        }
        return gather.output;
    }

    void preForward(int unit) override {
        // It is kept until the next unit's has been copied out, so that the two gathers can overlap.
        if (const Tensor output = unshard(unit))
            lastGatherOutput_ = output;
    }

    void postForward(int unit) override {
        if (unit == root)
            lastGatherOutput_.reset();
        else if (own_.reshardAfterForward)
            unplace(unit);
    }

    void preBackward(int unit) override {
        unshard(unit);
        if (unit > 0)
            startGather(unit - 1);
    }

    void postBackward(int unit) override {
        unplace(unit);
        std::vector<ParameterId> computed;
        for (const ParameterId parameter : units.parameters[unit])
            if (wholeGradients[indexOf(parameter)])
                computed.push_back(parameter);
        if (isSyncing())
            return reduce(computed);
        for (const ParameterId parameter : computed) {
            Tensor& gradient = wholeGradients[indexOf(parameter)];
            gradient = inType(gradient, "accumulated gradient", options.reduceType.value_or(gradient.type),
                              Category::Gradients);
        }
    }

    void reduce(const std::vector<ParameterId>& parameters) {
        reduceInput_.reset();
        if (parameters.empty())
            return;
        Elements total;
        for (const ParameterId parameter : parameters)
            total += shareOf(parameter);
        const DType type = options.reduceType.value_or(computeTypeOf(parameters.front()));
        reduceInput_ = executor.flat("reduce-scatter input", total * sharers.size(), type, Category::Buffers);
        const Tensor stillNamed = wholeGradients[indexOf(parameters.back())]; // FSDP2 holds the last one this long
        Elements start;
        for (const ParameterId parameter : parameters)
            copyToStripe(
                {reduceInput_, sharers.size(), std::exchange(start, start + shareOf(parameter)), shareOf(parameter)},
                std::exchange(wholeGradients[indexOf(parameter)], {}));
        Tensor output = executor.flat("gradient shards", total, type, Category::Gradients);
        sharers.reduceScatter(reduceInput_, output).wait();
        replicas.allReduce(output).wait();
        if (replicas.size() > 1)
            allReduceInputs_.push_back(output);
        output = inType(output, "gradient shards", storedTypeOf(plan, parameters.front()), Category::Gradients);
        start = {};
        for (const ParameterId parameter : parameters) {
            const Tensor share = output.part(std::exchange(start, start + shareOf(parameter)), shareOf(parameter));
            accumulate(shardGradients[slots_[indexOf(parameter)]],
                       options.cpuOffload ? copyOf(share, "gradient shard", share.type, Category::Gradients, hostSide_)
                                          : share);
        }
    }

    const Fsdp2Options& own_;
    const Side hostSide_;
    std::vector<Gather> gathers_;
    std::vector<Tensor> shards_;
    std::vector<std::size_t> slots_; ///< by parameter, in the optimizer
    Tensor lastGatherOutput_;
    Tensor reduceInput_;
    std::vector<Tensor> allReduceInputs_; ///< FSDP holds each until the backward pass ends
};

} // namespace

StrategyMaker makerOf(StrategyTag<Fsdp2Options> /*tag*/) {
    return [](Executor& executor) -> std::unique_ptr<Strategy> {
        return std::make_unique<Fsdp2>(executor, *executor.plan.strategy->as<Fsdp2Options>());
    };
}

} // namespace headroom::runtime
