#include "core/simulation/optimizer.h"

#include <algorithm>
#include <array>

namespace headroom::sim {
namespace {

bool isBitsAndBytes(OptimizerKind kind) {
    return kind == OptimizerKind::AdamW8Bit || kind == OptimizerKind::PagedAdamW8Bit ||
           kind == OptimizerKind::PagedAdamW32Bit;
}

OptimizedTensor reshaped(const OptimizedTensor& tensor, const Shape& shape, DType type) {
    return {shape, type, tensor.place, tensor.module};
}

} // namespace

Optimizer::Optimizer(Engine& engine, const Training& training)
    : engine_(engine), kind_(training.optimizer), impl_(training.optimizerImpl), hasMomentum_(training.momentum > 0),
      countsStepsOnDevice_(kind_ == OptimizerKind::AdamW && impl_ == OptimizerImpl::Fused) {}

Optimizer Optimizer::withOwnKernel(Engine& engine, const Training& training) {
    Optimizer optimizer(engine, training);
    optimizer.impl_ = OptimizerImpl::Fused;
    optimizer.countsStepsOnDevice_ = false;
    return optimizer;
}

void Optimizer::add(const OptimizedTensor& tensor) {
    slots_.push_back({tensor, {}});
}

void Optimizer::step(std::size_t first, std::size_t count) {
    const std::span slots = std::span(slots_).subspan(first, count);
    for (Slot& slot : slots)
        if (slot.state.empty())
            createState(slot);
    // Each Python loop still names the last tensor's temporaries while it makes the next one's.
    std::vector<Storage> named;
    for (const Slot& slot : slots) {
        std::vector<Storage> left = update(slot.tensor, named);
        if (kind_ == OptimizerKind::AdamW && impl_ == OptimizerImpl::Foreach)
            named.push_back(left.front());
        else
            named = std::move(left);
    }
}

std::vector<Storage> Optimizer::state() const {
    std::vector<Storage> all;
    for (const Slot& slot : slots_)
        all.insert(all.end(), slot.state.begin(), slot.state.end());
    return all;
}

Storage Optimizer::like(const OptimizedTensor& tensor, Name name, Category category) {
    return engine_.allocate({.padding = bytesOf(tensor.padding, tensor.type),
                             .name = name,
                             .shape = tensor.shape,
                             .module = tensor.module,
                             .type = tensor.type,
                             .category = category,
                             .place = tensor.place});
}

bool Optimizer::orthogonalises(const OptimizedTensor& tensor) const {
    const Architecture& model = engine_.model();
    return kind_ == OptimizerKind::Muon && tensor.shape.axes() >= 2 && model.blockOf(tensor.module) != ModuleId::None;
}

void Optimizer::createState(Slot& slot) {
    const OptimizedTensor& tensor = slot.tensor;
    const auto keep = [&](const OptimizedTensor& shaped, Name name) {
        slot.state.push_back(like(shaped, name, Category::OptimizerState));
    };
    if (countsStepsOnDevice_)
        keep(reshaped(tensor, {}, DType::Fp32), "step");
    if (isBitsAndBytes(kind_)) {
        // Small tensors keep 32 bits, as do embeddings under Trainer. Large paged ones are CUDA managed memory.
        const Elements elements = tensor.shape.elements();
        const bool isEmbedding =
            tensor.module != ModuleId::None && engine_.model()[tensor.module].kind == ModuleKind::Embedding;
        const bool inBytes = kind_ != OptimizerKind::PagedAdamW32Bit && elements >= Elements(4096) && !isEmbedding;
        OptimizedTensor moment = reshaped(tensor, tensor.shape, inBytes ? DType::UInt8 : DType::Fp32);
        if (kind_ != OptimizerKind::AdamW8Bit && elements >= Elements(100'000))
            moment.place = Place::host();
        for (const Name name : {Name("state1"), Name("state2")}) {
            keep(moment, name);
            if (inBytes)
                keep(reshaped(tensor, Shape::flat(ceilDiv(elements, 256)), DType::Fp32), "block scales");
        }
    } else if (kind_ == OptimizerKind::Adafactor) {
        keep(reshaped(tensor, tensor.shape.axes() >= 2 ? tensor.shape.with(-1, 1) : tensor.shape, DType::Fp32),
             "exp_avg_sq_row");
        if (tensor.shape.axes() >= 2)
            keep(reshaped(tensor, tensor.shape.with(-2, 1), DType::Fp32), "exp_avg_sq_col");
    } else if (kind_ == OptimizerKind::Lion || orthogonalises(tensor) ||
               (kind_ == OptimizerKind::Sgd && hasMomentum_)) {
        keep(tensor, "momentum");
    } else if (kind_ != OptimizerKind::Sgd) {
        keep(tensor, "exp_avg");
        keep(tensor, "exp_avg_sq");
    }
}

std::vector<Storage> Optimizer::update(const OptimizedTensor& tensor, std::vector<Storage>& earlier) {
    const auto temporary = [&](Name name, const Shape& shape, DType type) {
        return like(reshaped(tensor, shape, type), name, Category::Temporaries);
    };
    const auto whole = [&](Name name, DType type) { return temporary(name, tensor.shape, type); };
    if (kind_ == OptimizerKind::AdamW && impl_ != OptimizerImpl::Fused) {
        const Storage root = like(tensor, "root of exp_avg_sq", Category::Temporaries);
        return {impl_ == OptimizerImpl::Foreach ? root : like(tensor, "denominator", Category::Temporaries)};
    }
    if (kind_ == OptimizerKind::Lion) {
        const Storage scaled = whole("scaled momentum", tensor.type);
        return {whole("update", tensor.type)};
    }
    if (kind_ == OptimizerKind::Adafactor) {
        std::vector<Storage> named(1);
        earlier.resize(std::min<std::size_t>(earlier.size(), 1));
        if (isHalf(tensor.type))
            named.insert(named.end(), {whole("gradient in fp32", DType::Fp32), whole("weight in fp32", DType::Fp32)});
        const Storage squared = whole("squared gradient", DType::Fp32);
        named.front() = whole("update", DType::Fp32);
        return named;
    }
    if (!orthogonalises(tensor))
        return {};
    const std::int64_t side = std::min(tensor.shape[-1], tensor.shape[-2]);
    earlier.clear();
    const std::array held{whole("momentum with the gradient", tensor.type), whole("orthogonalised update", DType::Bf16),
                          temporary("Gram matrices", {2, side, side}, DType::Bf16)};
    return {whole("orthogonalised update", DType::Bf16)};
}

} // namespace headroom::sim
