#pragma once

#include "core/plan/model/architecture_builder.h"
#include "core/plan/model/decoder.h"

namespace headroom {

ModuleId addNorm(ArchitectureBuilder& builder, const NormSpec& norm, ModuleId parent, const std::string& name,
                 std::int64_t width);

/// Adds the modules of `spec.layers[layer]` to `list`.
BlockModules layOutBlock(ArchitectureBuilder& builder, const DecoderSpec& spec, ModuleId list, std::size_t layer);

} // namespace headroom
