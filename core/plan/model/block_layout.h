#pragma once

#include "core/plan/model/architecture_builder.h"
#include "core/plan/model/decoder.h"

namespace headroom {

/// A norm of the decoder's kind, over its width unless another is given.
ModuleId addNorm(ArchitectureBuilder& builder, const DecoderSpec& spec, ModuleId parent, const char* name,
                 std::int64_t width = 0);

/// One block's modules, named and ordered as its family's code has them.
BlockModules layOutBlock(ArchitectureBuilder& builder, const DecoderSpec& spec, ModuleId list, std::int64_t layer);

} // namespace headroom
