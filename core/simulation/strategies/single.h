#pragma once

#include "core/simulation/optimizer.h"
#include "core/simulation/strategies/strategy.h"
#include "core/simulation/strategies/whole_model.h"

namespace headroom::sim {

/// Plain PyTorch: the whole model, its gradients and its optimizer in one process.
/// Follows torch/csrc/autograd/functions/accumulate_grad.h: AccumulateGrad;
/// and torch/optim/optimizer.py: Optimizer.zero_grad.
class SingleStrategy : public Strategy {
public:
    explicit SingleStrategy(Process& process);

    void load() override;
    void setUp() override;
    void onGradient(ParameterId parameter, Tensor gradient) override;
    void step() override;
    void save(SaveKind kind) override;
    [[nodiscard]] std::vector<int> communicatorSizes() const override { return {}; }

protected:
    [[nodiscard]] int dataParallelSize() const override { return 1; }

    WholeModel weights;
    std::vector<Storage> gradients;
    Optimizer optimizer;
};

} // namespace headroom::sim
