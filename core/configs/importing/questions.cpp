#include "core/configs/importing/questions.h"

#include "core/base/json_text.h"
#include "core/base/spelling.h"
#include "core/base/unicode.h"
#include "core/base/words.h"
#include "core/configs/importing/syntax/parsers.h"

#include <fmt/format.h>

#include <algorithm>

namespace headroom {
namespace {

/// The tools' names for the plan keys that take their values unchanged.
constexpr std::pair<KeyPath, std::string_view> namesOfPlanKeys[] = {
    {keys::microBatch, "per_device_train_batch_size per_gpu_train_batch_size micro_batch_size batch_size b "
                       "train_micro_batch_size_per_gpu"},
    {keys::sequenceLength, "max_length max_seq_length model_max_length block_size max_seq_len seq_length seq_len "
                           "max_source_length max_len l cutoff_len sequence_len"},
    {keys::accumulation, "gradient_accumulation_steps accumulation_steps"},
    {keys::loraRank, "lora_r lora_rank"}};

/// Without the sections that it lies in: "seq_len" for training.seq-len.
std::string ownKeyOf(const ConfigNode& node) {
    return plainKey(node.key.substr(node.key.rfind('.') + 1));
}

std::string questionKeyOf(const ConfigNode& node) {
    std::string own = ownKeyOf(node);
    for (const auto& [planKey, names] : namesOfPlanKeys)
        if (isAmong(own, names))
            return planKey.text();
    return own;
}

/// A template's ${BATCH}, or a notebook's {batch}, where a number belongs.
void markPlaceholders(ConfigNode& map) {
    for (ConfigNode& node : map.children)
        if (node.kind == ConfigNode::Kind::Scalar && isAmong(node.text, "$* {*}") &&
            questionKeyOf(node) != ownKeyOf(node))
            node.kind = ConfigNode::Kind::Unknown;
}

void fillInAnswer(ConfigNode& node, Gathering& found) {
    for (ConfigNode& child : node.children)
        fillInAnswer(child, found);
    if (node.key.empty() || (node.kind != ConfigNode::Kind::Unknown && !node.text.starts_with('$')))
        return;
    for (const GivenSetting& answer : found.request.settings) {
        if (plainKey(answer.key) != ownKeyOf(node) && answer.wholeKey() != questionKeyOf(node))
            continue;
        ConfigNode value{.text = answer.text};
        if (answer.text.starts_with('{') || answer.text.starts_with('['))
            value = parseLenientJson(answer.text);
        value.setFile(node.file);
        node.kind = value.kind;
        node.text = std::move(value.text);
        node.children = std::move(value.children);
        found.usedAnswers.insert(answer.key);
        return;
    }
}

} // namespace

void fillInAnswers(Source& source, Gathering& found) {
    if (isAmong(nameOf(source.kind), "axolotl llamafactory trainer"))
        markPlaceholders(source.root);
    markPlaceholders(source.launch.flags);
    if (found.request.settings.empty())
        return;
    LaunchLine& line = source.launch;
    for (ConfigNode* root : {&source.root, &line.launcherFlags, &line.flags, &line.overrides, &line.environment})
        fillInAnswer(*root, found);
}

void askForValue(const ConfigNode& node, const std::string& name, Gathering& found) {
    const std::string key = questionKeyOf(node);
    if (std::ranges::count(found.questions, key, &ImportQuestion::key) == 0)
        found.questions.push_back({.key = key,
                                   .cause = fmt::format("{} is {}, which only running the script would tell",
                                                        Origin{Standing::Written, name, node.file, node.line}.text(),
                                                        shortened(node.text, 60))});
}

std::string chosenAnswer(std::string_view question, std::string_view choices, Gathering& found) {
    const auto answer = std::ranges::find(found.request.settings, question, &GivenSetting::key);
    if (answer == found.request.settings.end())
        return {};
    if (!isAmong(answer->text, choices))
        throw InputError(answer->key, fmt::format("must be {}, not {}", listAlternatives(splitAt(choices, " ")),
                                                  quoteJson(answer->text)));
    found.usedAnswers.insert(answer->key);
    return answer->text;
}

} // namespace headroom
