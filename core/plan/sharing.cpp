#include "core/plan/sharing.h"

#include "core/base/json_text.h"
#include "core/base/secrets.h"
#include "core/base/spelling.h"
#include "core/base/unicode.h"
#include "core/base/words.h"
#include "core/plan/strategy/deepspeed_options.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace headroom {
namespace {

struct PlanCleaner {
    std::span<const std::string> known;
    bool dropsLogging = false;
    std::vector<std::string> logging;
    std::vector<std::string> credentials;

    Json cleaned(const Json& value, const std::string& key) {
        if (key == "imported.files" || key == keys::modelFile) // these must go on naming the files
            return value;
        if (!value.is_object() || key.starts_with("imported.")) {
            Json shown = jsonWithSecretsHidden(value, known);
            if (shown != value && !key.starts_with("imported."))
                credentials.push_back(shortened(key, 60));
            return shown;
        }
        Json::object_t kept;
        for (const auto& member : value.items()) {
            const std::string name = withSecretsHidden(member.key(), known);
            const std::string path = key.empty() ? name : fmt::format("{}.{}", key, name);
            if (dropsLogging && keys::deepspeed::config.encloses(path) && isLoggingOrComment(member.key()))
                logging.push_back(shortened(path.substr(keys::deepspeed::config.path.size() + 1), 60));
            else if (name != member.key() || isSecretMember(name, member.value()))
                credentials.push_back(shortened(path, 60));
            else
                kept.emplace_back(name, cleaned(member.value(), path));
        }
        return kept;
    }

    PlanDocument cleaned(const PlanDocument& document) {
        PlanDocument clean(cleaned(document.json(), {}), document.file());
        // It is still the model that was imported.
        const Json* checksum = document.find("imported.model_checksum");
        if (const Json* model = document.find(keys::model);
            model != nullptr && checksum != nullptr && *checksum == checksumOf(*model))
            clean = clean.with("imported.model_checksum", checksumOf(*clean.find(keys::model)));
        const Json* earlier = clean.find("imported.omitted");
        Json omitted = earlier != nullptr && earlier->is_array() ? *earlier : Json::array();
        const auto say = [&](std::string_view what, const std::vector<std::string>& keys) {
            if (!keys.empty())
                omitted.push_back({{"message", fmt::format("{} were left out, since plans get shared ({}).", what,
                                                           shortened(joinedWith(keys, ", "), 300))}});
        };
        say("The DeepSpeed config's logging sections and comments", logging);
        say("Credentials", credentials);
        return omitted.empty() ? clean : clean.with("imported.omitted", omitted);
    }
};

} // namespace

PlanDocument withoutCredentials(const PlanDocument& document, std::span<const std::string> known) {
    return PlanCleaner{.known = known}.cleaned(document);
}

PlanDocument shareablePlan(const PlanDocument& document, std::span<const std::string> known) {
    return PlanCleaner{.known = known, .dropsLogging = true}.cleaned(document);
}

bool isLoggingOrComment(std::string_view key) {
    return isAmong(lowerCase(key), "tensorboard wandb comet csv_monitor monitor_config comms_logger flops_profiler "
                                   "mlflow swanlab neptune clearml _* //* #* *comment* note notes description");
}

} // namespace headroom
