#include "core/configs/embedded_plan.h"

#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/unicode.h"
#include "core/base/words.h"
#include "core/plan/sharing.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {
namespace {

constexpr std::string_view planOpening = "<!--headroom-plan-->";
constexpr std::string_view planClosing = "<!--/headroom-plan-->";
constexpr std::pair<std::string_view, std::string_view> xmlEntities[] = {
    {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}};

std::optional<std::string_view> textBetween(std::string_view text, std::string_view opening, std::string_view closing) {
    const std::size_t start = text.find(opening);
    if (start == std::string_view::npos)
        return {};
    text.remove_prefix(start + opening.size());
    return text.substr(0, text.find(closing));
}

/// A spreadsheet may have changed the separators, the quoting and the columns. The plan's row is still
/// the one with the cells "plan", "json" and a quoted object.
std::optional<std::string> planInCsv(std::string_view text) {
    for (const std::string_view row : linesOf(text)) {
        const std::size_t opening = row.find(R"("{"")");
        const std::size_t closing = row.rfind("}\"");
        if (opening == std::string_view::npos || closing == std::string_view::npos || closing < opening ||
            row.substr(0, opening).ends_with('"'))
            continue;
        const std::string others = std::string(row.substr(0, opening)).append(row.substr(closing + 2));
        const std::vector<std::string> cells = splitAt(others, ",;\t\" ");
        if (std::ranges::count(cells, "plan") > 0 && std::ranges::count(cells, "json") > 0)
            return replacedAll(row.substr(opening + 1, closing - opening), "\"\"", "\"");
    }
    return {};
}

std::optional<std::string> planInMarkdown(std::string_view text) {
    if (!mentions(text, markdownPlanMark))
        return {};
    std::string tidy; // mail and editors leave spaces at the ends of lines
    for (const std::string_view line : linesOf(text))
        tidy.append(line.substr(0, line.find_last_not_of(" \t") + 1)).push_back('\n');
    const auto rest = textBetween(tidy, '\n' + std::string(markdownPlanMark) + '\n', "\n</details>");
    const auto block = rest ? textBetween(*rest, "```json\n", "\n```") : std::nullopt;
    return block ? std::optional(std::string(*block)) : std::nullopt;
}

void dropNameOrPath(Json& config) {
    if (!config.is_object())
        return;
    config.erase("_name_or_path");
    for (Json& part : config)
        dropNameOrPath(part);
}

/// transformers records in a config, and in the configs of its parts, the folder that the model was loaded from.
PlanDocument withoutModelFolder(PlanDocument document) {
    if (const Json* name = document.find("imported.model_name"); name != nullptr && name->is_string())
        if (const std::string text = name->get<std::string>(); text.starts_with('/') || text.starts_with('~'))
            document = document.with("imported.model_name",
                                     (std::filesystem::path(text) / "").parent_path().filename().string());
    const Json* model = document.find("model");
    if (model == nullptr)
        return document;
    Json clean = *model;
    dropNameOrPath(clean);
    const Json* checksum = document.find("imported.model_checksum");
    const bool isAsImported = checksum != nullptr && *checksum == checksumOf(*model);
    document = document.with("model", clean);
    return isAsImported ? document.with("imported.model_checksum", checksumOf(clean)) : document;
}

} // namespace

std::string escapedXml(std::string_view text) {
    std::string escaped;
    for (const std::string_view line : linesOf(text))
        escaped.append(printable(line)).push_back('\n');
    if (!text.ends_with('\n') && !escaped.empty())
        escaped.pop_back();
    for (const auto& [character, entity] : xmlEntities)
        escaped = replacedAll(escaped, character, entity);
    return escaped;
}

PlanDocument portablePlan(const PlanDocument& document) {
    const PlanDocument bare = document.without("imported.files")
                                  .without("imported.values")
                                  .without("imported.baseline")
                                  .without("imported.batch_keys")
                                  .without("imported.follows_deepspeed");
    const bool namesFile = bare.find(keys::modelFile) != nullptr;
    return shareablePlan(
        withoutModelFolder(namesFile ? bare.with(keys::model, {{"config", bare.modelConfig()}}) : bare));
}

std::string markedPlan(const PlanDocument& document) {
    return std::string(planOpening) + escapedXml(formatJson(portablePlan(document).json())).append(planClosing);
}

std::optional<std::string> embeddedPlanText(std::string_view bytes) {
    const bool isPdf = bytes.starts_with("%PDF-");
    const std::string text = isPdf ? std::string(bytes) : decodeText(bytes);
    if (trimmed(text).starts_with('{')) {
        if (!mentions(text.substr(0, 100), "\"report_format\""))
            return {};
        const PlanDocument report(parseJson(text));
        if (const Json* entries = report.find("plans"); entries != nullptr && entries->is_array())
            for (const Json& entry : *entries)
                if (entry.contains("plan") && !entry["plan"].is_null()) // a snapshot's trace has none
                    return formatJson(entry["plan"]);
        throw InputError({}, "is a report that holds no plan");
    }
    if (const auto marked =
            isPdf || trimmed(text).starts_with('<') ? textBetween(text, planOpening, planClosing) : std::nullopt) {
        std::string json(*marked);
        for (auto entity = std::rbegin(xmlEntities); entity != std::rend(xmlEntities); ++entity)
            json = replacedAll(json, entity->second, entity->first);
        return decodeText(json);
    }
    if (isPdf)
        throw InputError({}, "is a PDF that holds no Headroom plan");
    std::optional<std::string> plan = planInMarkdown(text);
    return plan ? plan : planInCsv(text);
}

} // namespace headroom
