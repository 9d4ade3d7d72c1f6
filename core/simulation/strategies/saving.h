#pragma once

#include "core/simulation/engine.h"

namespace headroom::sim {

/// A copy in host memory, made for a checkpoint; empty if the tensor is there already.
Storage copyForSaving(Engine& engine, const Storage& tensor);

/// torch.save, which passes tensors through host memory one at a time.
/// Follows torch/serialization.py: _save.
void saveOneByOne(Engine& engine, std::span<const Storage> tensors);

/// save_pretrained, which has a whole file's tensors in host memory at once.
/// Follows transformers/modeling_utils.py: PreTrainedModel.save_pretrained.
void saveInFiles(Engine& engine, std::span<const Storage> tensors);

} // namespace headroom::sim
