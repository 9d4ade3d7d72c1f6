#pragma once

#include "core/base/error.h"
#include "core/configs/importing/given_settings.h"
#include "core/configs/importing/hub.h"
#include "core/plan/plan_document.h"

#include <map>
#include <vector>

namespace headroom {

struct ImportRequest {
    std::vector<std::filesystem::path> files; ///< configs, scripts, model folders or hub names; also a plan or a report
    std::string pasted;                       ///< a launch line, a script or a config
    std::string model;                        ///< overrides the files: a preset, a file, a folder or a hub name
    std::string gpus;                         ///< overrides the files; see parseGpuList
    std::vector<GivenSetting> settings;       ///< override the files, and answer the import's questions
    std::optional<PlanDocument> base;         ///< fills in what the files say nothing about
    bool keepsModel = false;                  ///< the base's model stands, whatever the files name
    bool isLenient =
        false; ///< fits the files to the base's model and GPUs, as it does to --model and --gpus, and asks no questions
    HttpGet download;             ///< set only when the user asks for a download
    std::filesystem::path folder; ///< where the references of pasted text start; empty for the working folder
    std::map<std::filesystem::path, std::string> contents; ///< read in place of these files, by absolute path

    /// Whether the files may have been written for another model or other GPUs.
    [[nodiscard]] bool overrides() const { return isLenient || !model.empty() || !gpus.empty(); }
};

/// Something that bears on memory and that the files leave open. A GivenSetting with this key answers it.
struct ImportQuestion {
    std::string key;
    std::string cause;                ///< why it is asked, with the file and the line
    std::vector<std::string> choices; ///< empty if the answer is typed

    bool operator==(const ImportQuestion&) const = default;
};

/// The files do not say which model, which GPUs or what some setting is, so the user must.
class MissingInput : public InputError {
public:
    struct Needs {
        bool model = false;
        bool gpus = false;
        std::string modelName;     ///< what the files call a model that was not found
        std::string gpuCountCause; ///< if the cards are known, why their number is not
        std::vector<ImportQuestion> questions;
    };

    explicit MissingInput(Needs needs);
    [[nodiscard]] const Needs& needs() const { return needs_; }

private:
    Needs needs_;
};

/// A valid plan, whose "imported" key records where each value came from, what was assumed and what is not modelled.
/// Runs nothing. Throws InputError naming the file, the line and the cause.
PlanDocument importPlan(const ImportRequest& request);

} // namespace headroom
