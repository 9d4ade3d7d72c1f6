#include "core/plan/strategy/pytorch_options.h"
#include "runtime/train/strategies/single.h"

#include <utility>

namespace headroom::runtime {
namespace {

/// DistributedDataParallel: each bucket is reduced as soon as it fills, beside the rest of the backward pass.
class DdpStrategy : public SingleStrategy {
public:
    explicit DdpStrategy(Executor& executor)
        : SingleStrategy(executor), options_(*plan.strategy->as<DdpOptions>()), slots_(model.parameters.size()) {}

    void setUp() override {
        makeBuckets(options_.findUnusedParameters
                        ? fillDdpBuckets(plan, trainedParameters)
                        : fillDdpBuckets(plan, trainedParameters, Bytes(INT64_MAX), Bytes(INT64_MAX)));
        SingleStrategy::setUp();
    }

    void beforeMicroBatch() override {
        if (!arrivalOrder_.empty() && !options_.findUnusedParameters)
            makeBuckets(fillDdpBuckets(plan, std::exchange(arrivalOrder_, {})));
    }

    void onGradient(ParameterId parameter, Tensor gradient) override {
        SingleStrategy::onGradient(parameter, std::move(gradient));
        if (!atBoundary)
            return;
        if (executor.step == 0)
            arrivalOrder_.push_back(parameter);
        const Slot& slot = slots_[indexOf(parameter)];
        executor.copy(slot.view, gradients[indexOf(parameter)]);
        if (options_.gradientAsBucketView)
            gradients[indexOf(parameter)] = slot.view;
        if (Bucket& bucket = buckets_[slot.bucket]; ++bucket.arrived == bucket.tensors)
            bucket.reduction = world.allReduce(bucket.values);
    }

    void afterBackward() override {
        if (!atBoundary)
            return;
        for (Bucket& bucket : buckets_) {
            bucket.reduction.wait();
            bucket.arrived = 0;
        }
        for (const ParameterId parameter : trainedParameters)
            executor.copy(gradients[indexOf(parameter)], slots_[indexOf(parameter)].view);
    }

private:
    struct Bucket {
        Tensor values;
        std::size_t tensors = 0;
        std::size_t arrived = 0;
        Transfer reduction;
    };
    struct Slot {
        std::size_t bucket = 0;
        Tensor view;
    };

    void makeBuckets(const std::vector<ParameterGroup>& groups) {
        buckets_.clear();
        slots_.assign(slots_.size(), {});
        for (const ParameterGroup& group : groups) {
            const Tensor values =
                executor.flat("gradient bucket", group.elements, group.type,
                              options_.gradientAsBucketView ? Category::Gradients : Category::Buffers);
            Elements start;
            for (const ParameterId parameter : group.parameters) {
                slots_[indexOf(parameter)] = {buckets_.size(), values.part(start, elementsOf(parameter))};
                start += elementsOf(parameter);
            }
            buckets_.push_back({values, group.parameters.size()});
        }
    }

    const DdpOptions& options_;
    std::vector<Bucket> buckets_;
    std::vector<Slot> slots_;
    std::vector<ParameterId> arrivalOrder_;
};

} // namespace

StrategyMaker makerOf(StrategyTag<DdpOptions> /*tag*/) {
    return [](Executor& executor) -> std::unique_ptr<Strategy> { return std::make_unique<DdpStrategy>(executor); };
}

} // namespace headroom::runtime
