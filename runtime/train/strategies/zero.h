#pragma once

#include "core/plan/strategy/deepspeed_options.h"
#include "runtime/train/strategies/strategy.h"

#include <utility>

namespace headroom::runtime {

/// What DeepSpeed's stages share.
class ZeroStrategy : public Strategy {
public:
    explicit ZeroStrategy(Executor& executor);

protected:
    /// Adds to this rank's sum of squares, through the fp64 copy that DeepSpeed makes.
    void addToNorm(const Tensor& gradient);
    /// Over every rank, and starts the next step's sum.
    GradientFactor finishNorm() { return factorFor(world.sum(std::exchange(squares_, 0))); }

    const DeepSpeedOptions& options;
    const DType weightType;
    const bool offloadsOptimizer;
    const Side hostSide;
    Optimizer optimizer;

private:
    double squares_ = 0;
};

std::unique_ptr<Strategy> makeZero1Or2(Executor& executor);
std::unique_ptr<Strategy> makeZero3(Executor& executor);

} // namespace headroom::runtime
