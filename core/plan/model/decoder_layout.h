#pragma once

#include "core/plan/model/decoder.h"

namespace headroom {

/// The modules and parameters of a decoder, named and ordered as its dialect's code in transformers has them.
Architecture layOutDecoder(std::string family, const DecoderSpec& spec);

} // namespace headroom
