#pragma once

#include "core/base/json.h"
#include "core/plan/plan.h"

#include <filesystem>
#include <string_view>

namespace headroom {

/// A plan as the user wrote it, valid or not. The window edits one, and fixes and sweeps are edits to one.
/// Keys are dotted paths, with numbers for array items: "cluster.gpus.0.count". Copies are cheap and independent.
class PlanDocument {
public:
    /// `file` is named in errors, and relative paths in the plan start from its folder.
    explicit PlanDocument(Json json, std::filesystem::path file = {});

    /// Throws InputError if the file cannot be read, is not a JSON object or has a newer format.
    static PlanDocument open(const std::filesystem::path& file);
    static PlanDocument parse(std::string_view text, std::filesystem::path file = {});

    /// Atomic. Returns the document as saved: relative paths are rewritten to keep their meaning from `file`,
    /// and credentials are copied to no other file. Refuses to replace a file that the plan is made from.
    [[nodiscard]] PlanDocument saveAs(const std::filesystem::path& file) const;

    [[nodiscard]] const Json& json() const { return *json_; }
    [[nodiscard]] const std::filesystem::path& file() const { return file_; }

    /// Null if the key is not written.
    [[nodiscard]] const Json* find(std::string_view key) const;
    /// For a key that is data, such as one that the user typed.
    [[nodiscard]] PlanDocument with(std::string_view key, const Json& value) const;
    template <class Value, class Given = Value>
    requires ValueFor<std::decay_t<const Given>, Value>
    [[nodiscard]] PlanDocument with(const PlanKey<Value>& key, const Given& value) const {
        return with(key.path, jsonOf<Value, std::decay_t<const Given>>(key, value));
    }
    /// Refuses a value of another type, which would otherwise pass as JSON.
    template <class Value, class Given>
    requires(!ValueFor<std::decay_t<const Given>, Value>) void with(const PlanKey<Value>& key,
                                                                    const Given& value) const = delete;
    [[nodiscard]] PlanDocument without(std::string_view key) const;

    /// Throws InputError naming the file, the key and the cause.
    [[nodiscard]] Plan resolve() const;

    /// The Hugging Face config that `model` stands for, whichever way it is given.
    [[nodiscard]] Json modelConfig() const;

    /// Compares the content, not the file.
    friend bool operator==(const PlanDocument& a, const PlanDocument& b);

private:
    std::shared_ptr<const Json> json_;
    std::filesystem::path file_;
};

} // namespace headroom
