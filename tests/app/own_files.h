#pragma once

#include "core/base/json_text.h"
#include "core/base/platform/text_file.h"
#include "core/plan/plan_document.h"
#include "tests/support/program.h"

#include <QTest>
#include <nlohmann/json.hpp>

namespace headroom::test {

/// A user's folder: a recipe that names a DeepSpeed config and a small model, and the plan imported from them.
class OwnFiles : public ScratchFolder {
public:
    static constexpr std::string_view recipeText = "base_model: model\ndatasets:\n  - path: ours.jsonl\n"
                                                   "learning_rate: 1e-4\nsequence_len: 64\nmicro_batch_size: 4\n"
                                                   "gradient_accumulation_steps: 2\nbf16: true\ndeepspeed: zero.json\n";

    OwnFiles() {
        std::filesystem::create_directory(filePath("model").toStdString());
        (void)write("model/config.json", R"({"model_type": "gpt2", "n_layer": 2, "n_embd": 64, "n_head": 2})");
        (void)write("zero.json", "{\n  \"zero_optimization\": {\"stage\": 2},\n  \"gradient_clipping\": 1.0\n}\n");
        runHeadroom({"import", write("run.yml", recipeText), "--gpus", "2xa10", "-o", plan()});
    }

    [[nodiscard]] QString plan() const { return filePath("plan.json"); }

    [[nodiscard]] QString read(const QString& name) const {
        return QString::fromStdString(readBytes(filePath(name).toStdString(), largestTextFile));
    }

    void edit(const QString& name, const QString& from, const QString& to) const {
        QVERIFY2(read(name).contains(from), qPrintable(from));
        (void)write(name, read(name).replace(from, to).toStdString());
    }

    /// Null removes the key.
    void setInPlan(const char* key, const Json& value) const {
        const PlanDocument document = PlanDocument::open(plan().toStdString());
        (void)write("plan.json",
                    formatJson((value.is_null() ? document.without(key) : document.with(key, value)).json()));
    }

    [[nodiscard]] ProgramResult exportOnto(const QString& name, const QString& target = "axolotl",
                                           const QStringList& more = {}) const {
        return runHeadroom(QStringList{"export", plan(), "--to", target, "-o", filePath(name), "--force"} + more);
    }
};

} // namespace headroom::test
