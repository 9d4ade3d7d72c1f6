#include "core/simulation/networks/positions.h"

#include "core/simulation/ops/elementwise.h"
#include "core/simulation/ops/views.h"

namespace headroom::sim {

RotaryTable callRotary(ModuleId module, const Tensor& hidden, std::int64_t width) {
    Engine& engine = hidden.engine();
    ModuleCall call(module, hidden);
    const Scoped category(engine.site.category, Category::Activations);
    const std::int64_t length = hidden.size(1);
    const Tensor positions = engine.make("positions", {length}, DType::Fp32);
    const Tensor frequencies = engine.make("rotary angles", {1, length, width / 2}, DType::Fp32);
    const Tensor angles = concatenate(frequencies, frequencies);
    const Tensor cos = resultLike("cos", resultLike("cos", angles));
    const Tensor sin = resultLike("sin", resultLike("sin", angles));
    std::array table{cast(cos, hidden.type()), cast(sin, hidden.type())};
    call.finish(table);
    return {table[0], table[1]};
}

Tensor rotate(const Tensor& x, const RotaryTable& table) {
    const Tensor aligned = multiply(x, table.cos);
    Tensor turned;
    {
        const Tensor first = slice(x, -1, x.size(-1) / 2);
        const Tensor second = slice(x, -1, x.size(-1) - first.size(-1));
        turned = concatenate(scale(second), first);
    }
    turned = multiply(turned, table.sin);
    return add(aligned, turned);
}

Tensor rotatePairs(const Tensor& x) {
    const Shape tableShape{1, x.size(1), 1, x.size(3)};
    const Tensor sin = x.engine().make("sin", tableShape, x.type());
    const Tensor cos = x.engine().make("cos", tableShape, x.type());
    const Tensor aligned = multiply(x, cos);
    Tensor turned;
    {
        const Tensor even = slice(x, -1, x.size(-1) / 2, 2);
        const Tensor odd = slice(x, -1, x.size(-1) / 2, 2);
        turned = concatenate(scale(odd), even);
    }
    turned = multiply(turned, sin);
    return add(aligned, turned);
}

Tensor makeAlibi(const Tensor& hidden, std::int64_t heads) {
    Engine& engine = hidden.engine();
    const Scoped category(engine.site.category, Category::Activations);
    const Shape shape{checkedProduct(hidden.size(0), heads), 1, hidden.size(1)};
    return cast(engine.make("ALiBi bias", shape, DType::Fp32), hidden.type());
}

Tensor makeCausalMask(const Tensor& hidden, const MaskRequest& request) {
    const std::int64_t length = hidden.size(1);
    const bool windowCuts = request.window > 0 && length >= request.window;
    if (request.attention == AttentionKind::Flash ||
        (request.attention == AttentionKind::Sdpa && !windowCuts && !request.always))
        return {};

    Engine& engine = hidden.engine();
    const Scoped category(engine.site.category, Category::Activations);
    const auto makeBooleans = [&] { return engine.make("attention mask", {1, 1, length, length}, DType::Bool); };
    Tensor allowed = makeBooleans();
    if (request.window > 0) {
        allowed = makeBooleans(); // the window, combined with "true"
        const Tensor causal = makeBooleans();
        allowed = makeBooleans();
    }
    const Shape shape{hidden.size(0), 1, length, length};
    return request.attention == AttentionKind::Sdpa ? expand(allowed, shape)
                                                    : engine.make("attention mask", shape, hidden.type());
}

} // namespace headroom::sim
