#include "runtime/train/strategies/single.h"

#include "core/plan/strategy/pytorch_options.h"

#include <utility>

namespace headroom::runtime {

SingleStrategy::SingleStrategy(Executor& executor)
    : Strategy(executor), gradients(model.parameters.size()), optimizer_(executor, false) {}

void SingleStrategy::setUp() {
    for (const ParameterId parameter : trainedParameters)
        optimizer_.add(executor.placed(parameter));
}

void SingleStrategy::onGradient(ParameterId parameter, Tensor gradient) {
    accumulate(gradients[indexOf(parameter)], gradient);
}

void SingleStrategy::step() {
    std::vector<Tensor> trained;
    double squares = 0;
    for (const ParameterId parameter : trainedParameters) {
        trained.push_back(std::exchange(gradients[indexOf(parameter)], {}));
        squares += squaresOf(trained.back());
    }
    optimizer_.step(trained, factorFor(squares));
}

StrategyMaker makerOf(StrategyTag<SingleOptions> /*tag*/) {
    return [](Executor& executor) -> std::unique_ptr<Strategy> { return std::make_unique<SingleStrategy>(executor); };
}

} // namespace headroom::runtime
