#pragma once

#include "core/base/gpu.h"
#include "core/base/json.h"

#include <string_view>
#include <vector>

namespace headroom {

struct ModelPreset {
    std::string name;  ///< "llama-3-8b"
    std::string label; ///< "Llama 3 8B"
    std::string family;
};

const std::vector<Gpu>& gpuPresets();

const std::vector<ModelPreset>& modelPresets();

/// These match in any letter case, and give null for an unknown name.
const Gpu* findGpuPreset(std::string_view name);
const ModelPreset* findModelPreset(std::string_view name);

/// The preset's dimensions, as a Hugging Face config.
const Json& configOf(const ModelPreset& preset);

} // namespace headroom
