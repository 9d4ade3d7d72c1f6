#include "runtime/train/strategies/zero.h"

#include "runtime/kernels/kernel_list.h"

namespace headroom::runtime {

ZeroStrategy::ZeroStrategy(Executor& executor)
    : Strategy(executor), options(*plan.strategy->as<DeepSpeedOptions>()), weightType(plan.training.weights),
      offloadsOptimizer(options.optimizerOffload.device != OffloadDevice::None),
      hostSide(options.optimizerOffload.pinMemory ? Side::Pinned : Side::Host),
      optimizer(executor, options.configNamesOptimizer || offloadsOptimizer) {}

void ZeroStrategy::addToNorm(const Tensor& gradient) {
    const Tensor wide =
        executor.flat("gradient in fp64, for its norm", gradient.elements(), DType::Fp64, Category::Temporaries);
    executor.launch(wide, {WidenToFp64{wide, gradient}});
    squares_ += squaresOf(wide);
}

StrategyMaker makerOf(StrategyTag<DeepSpeedOptions> /*tag*/) {
    return [](Executor& executor) {
        return executor.plan.strategy->shardsWeights() ? makeZero3(executor) : makeZero1Or2(executor);
    };
}

} // namespace headroom::runtime
