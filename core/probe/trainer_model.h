#pragma once

#include "core/base/json.h"
#include "core/plan/model/decoder.h"

#include <string>
#include <vector>

namespace headroom {

/// A config of a family that the trainer runs, with the dimensions of this decoder's first layer.
/// `family` is the decoder's own. Adds to `changes` whatever else differs.
Json trainerConfigFor(const std::string& family, const DecoderSpec& spec, std::vector<std::string>& changes);

} // namespace headroom
