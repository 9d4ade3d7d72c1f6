#include "core/simulation/ops/images.h"

#include "core/simulation/engine.h"
#include "core/simulation/ops/elementwise.h"
#include "core/simulation/ops/views.h"
#include "core/simulation/tape.h"

namespace headroom::sim {
namespace {

void giveEveryGradient(Backward& call) {
    for (const int input : {0, 1, 2})
        if (call.needs(input))
            call.give(input, call.engine.make("gradient", call.shapeOf(input), call.gradient().type()));
}

} // namespace

Tensor convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, std::int64_t stride) {
    const Tensor offsets = autocastDown(bias);
    const Tensor filters = autocastDown(weight);
    const Tensor input = autocastDown(x);
    Recorder recorder({&input, &filters, &offsets}, giveEveryGradient);
    recorder.save(input);
    recorder.save(filters);
    return recorder.output(x.engine().make(
        "output", {x.size(0), weight.size(0), ceilDiv(x.size(2), stride), ceilDiv(x.size(3), stride)}, input.type()));
}

Tensor groupNorm(const Tensor& x, const Tensor& weight, const Tensor& bias, std::int64_t groups) {
    const Tensor offsets = autocastUp(bias);
    const Tensor gains = autocastUp(weight);
    const Tensor input = contiguous(autocastUp(x));
    Recorder recorder({&input, &gains, &offsets}, giveEveryGradient);
    recorder.save(input);
    recorder.save(gains);
    Tensor result = x.engine().make("normalised", x.shape(), input.type());
    for (const Name name : {Name("mean"), Name("reciprocal deviation")})
        recorder.save(x.engine().make(name, {x.size(0), groups}, input.type()));
    return recorder.output(std::move(result));
}

Tensor upsample(const Tensor& x, std::int64_t side) {
    const Tensor input = autocastUp(x);
    const Recorder recorder(
        {&input}, [](Backward& call) { call.give(0, call.engine.make("gradient", call.shapeOf(0), call.typeOf(0))); });
    return recorder.output(x.engine().make("upsampled", {x.size(0), x.size(1), side, side}, input.type()));
}

Tensor meanSquaredError(const Tensor& x, const Tensor& target) {
    Recorder recorder({&x}, [](Backward& call) { call.give(0, resultLike("gradient", call.saved(0))); });
    recorder.save(x);
    recorder.save(target);
    return recorder.output(x.engine().make("loss", Shape(), x.type()));
}

} // namespace headroom::sim
