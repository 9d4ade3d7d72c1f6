#include "core/plan/model/families.h"

#include "core/base/spelling.h"
#include "core/plan/model/families/family_readers.h"

#include <fmt/core.h>
#include <map>

namespace headroom {
namespace {

struct Family {
    const char* modelType;
    Architecture (*read)(const ModelConfig&);
};

constexpr Family knownFamilies[] = {
    {"bert", readBert},
    {"bloom", readBloom},
    {"chatglm", readChatGlm},
    {"deepseek_v2", readDeepSeekV2},
    {"deepseek_v3", readDeepSeekV3},
    {"falcon", readFalcon},
    {"gemma2", readGemma2},
    {"gemma3", readGemma3},
    {"gemma3_text", readGemma3Text},
    {"glm", readGlm},
    {"glm4", readGlm4},
    {"gpt2", readGpt2},
    {"gpt_bigcode", readGptBigCode},
    {"gpt_neox", readGptNeox},
    {"gpt_oss", readGptOss},
    {"gptj", readGptJ},
    {"granite", readGranite},
    {"llama", readLlama},
    {"llava", readLlava},
    {"megatron_gpt", readMegatronGpt},
    {"mistral", readMistral},
    {"mixtral", readMixtral},
    {"olmo", readOlmo},
    {"opt", readOpt},
    {"phi", readPhi},
    {"phi3", readPhi3},
    {"qwen2", readQwen2},
    {"qwen3", readQwen3},
    {"qwen3_moe", readQwen3Moe},
    {"qwen3_vl", readQwen3Vl},
    {"t5", readT5},
    {"unet", readUnet},
};

std::string currentNameOf(const std::string& modelType) {
    static const std::map<std::string, std::string> renamed{
        {"refinedweb", "falcon"}, {"refinedwebmodel", "falcon"}, {"hf_olmo", "olmo"}, {"unet2dconditionmodel", "unet"}};
    const std::string name = lowerCase(modelType);
    return renamed.contains(name) ? renamed.at(name) : name;
}

} // namespace

Architecture readFamily(const ModelConfig& config, const std::string& modelType) {
    for (const Family& family : knownFamilies)
        if (currentNameOf(modelType) == family.modelType)
            return family.read(config);
    config.refuse({"model_type", "_class_name"},
                  fmt::format("the family \"{}\" is not supported; the supported ones are {}", modelType,
                              listAlternatives(supportedFamilies())));
}

Architecture readArchitecture(const Json& json, const std::string& keyPrefix) {
    const ModelConfig config(json, keyPrefix);
    if (!config.has({"model_type", "_class_name"}))
        config.refuse("model_type", "is missing, so the model's family is unknown");
    Architecture architecture = readFamily(config, config.text({"model_type", "_class_name"}, ""));
    (void)bytesOf(architecture.parameterCount(), DType::Fp64); // refuses an overflowing model here
    if (config.has("quantization_config"))
        architecture.findings.push_back(
            {"checkpoint_dequantized", Severity::Warning,
             fmt::format("The checkpoint's own quantisation ({}) is not modelled. The figures are for its weights "
                         "dequantised to training.weights.",
                         config.section("quantization_config").text("quant_method", "unnamed"))});
    return architecture;
}

std::vector<std::string> supportedFamilies() {
    std::vector<std::string> names;
    for (const Family& family : knownFamilies)
        names.emplace_back(family.modelType);
    return names;
}

} // namespace headroom
