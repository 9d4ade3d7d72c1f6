#pragma once

#include "core/plan/model/decoder.h"

namespace headroom {

/// The modules and parameters of a decoder, named and ordered as its spec says.
Architecture layOutDecoder(std::string family, DecoderSpec spec);

} // namespace headroom
