#include "core/documents/embedded_plan.h"

#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/unicode.h"
#include "core/base/words.h"
#include "core/plan/sharing.h"

#include <nlohmann/json.hpp>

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
                                  .without("imported.batch_keys");
    const bool namesFile = bare.find("model.config_file") != nullptr;
    return shareablePlan(namesFile ? bare.with("model", {{"config", bare.modelConfig()}}) : bare);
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
        const Json* plan = report.find("plans.0.plan");
        if (plan == nullptr)
            throw InputError({}, "is a report that holds no plan");
        return formatJson(*plan);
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
    if (text.starts_with("plan,section,"))
        if (const auto cell = textBetween(text, "\n,plan,,json,\"", "}\","))
            return replacedAll(*cell, "\"\"", "\"") + '}';
    const auto rest = textBetween(text, '\n' + std::string(markdownPlanMark) + '\n', "\n</details>");
    const auto block = rest ? textBetween(*rest, "```json\n", "\n```") : std::nullopt;
    return block ? std::optional(std::string(*block)) : std::nullopt;
}

} // namespace headroom
