#include "ui/settings/custom_model_dialog.h"

#include "core/base/format.h"
#include "core/plan/model/decoder.h"
#include "core/plan/model/families.h"
#include "ui/session/session.h"
#include "ui/widgets/text.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLabel>
#include <QPushButton>
#include <QSpinBox>
#include <nlohmann/json.hpp>

namespace headroom::ui {
namespace {

/// A family, and what its config calls each dimension where that differs from Llama's; empty if it has none.
struct CustomFamily {
    const char* type;
    const char* label;
    std::map<std::string, std::string> keys;
    bool hasExperts = false;
};

const std::vector<CustomFamily>& customFamilies() {
    static const std::vector<CustomFamily> families{
        {"llama", "Llama"},
        {"mistral", "Mistral"},
        {"qwen2", "Qwen2"},
        {"qwen3", "Qwen3"},
        {"gemma2", "Gemma 2"},
        {"gemma3_text", "Gemma 3"},
        {"phi3", "Phi-3", {{"head_dim", ""}}},
        {"granite", "Granite", {{"head_dim", ""}}},
        {"olmo", "OLMo", {{"head_dim", ""}}},
        {"gpt2",
         "GPT-2",
         {{"hidden_size", "n_embd"},
          {"num_hidden_layers", "n_layer"},
          {"num_attention_heads", "n_head"},
          {"intermediate_size", "n_inner"},
          {"max_position_embeddings", "n_positions"},
          {"num_key_value_heads", ""},
          {"head_dim", ""}}},
        {"gpt_neox", "GPT-NeoX", {{"num_key_value_heads", ""}, {"head_dim", ""}}},
        {"opt", "OPT", {{"intermediate_size", "ffn_dim"}, {"num_key_value_heads", ""}, {"head_dim", ""}}},
        {"bert", "BERT", {{"num_key_value_heads", ""}, {"head_dim", ""}}},
        {"mixtral", "Mixtral", {{"num_experts", "num_local_experts"}}, true},
        {"qwen3_moe", "Qwen3-MoE", {{"intermediate_size", "moe_intermediate_size"}}, true}};
    return families;
}

std::string configKeyOf(const CustomFamily& family, const std::string& key) {
    if (key.starts_with("num_experts") && !family.hasExperts)
        return {};
    return family.keys.contains(key) ? family.keys.at(key) : key;
}

} // namespace

CustomModelDialog::CustomModelDialog(Session& session, QWidget* parent)
    : QDialog(parent), family_(new QComboBox), tied_(new QCheckBox(tr("The head shares the embedding's weights"))),
      outcome_(plainLabel()) {
    setWindowTitle(tr("Custom Model"));
    setAttribute(Qt::WA_DeleteOnClose);
    const Decoder* decoder = session.plan() ? decoderOf(*session.plan()->model) : nullptr;
    const Architecture usual = readArchitecture({{"model_type", "llama"}}, "model");
    const DecoderSpec spec = (decoder != nullptr ? decoder : decoderOf(usual))->spec;

    auto* form = new QFormLayout(this);
    form->addRow(tr("&Family"), family_);
    for (const CustomFamily& family : customFamilies())
        family_->addItem(family.label, family.type);
    family_->setCurrentIndex(
        std::max(decoder != nullptr ? family_->findData(toQt(session.plan()->model->family)) : 0, 0));
    const auto addSize = [&](const char* key, const QString& label, std::int64_t value) {
        auto* box = sizes_[key] = new QSpinBox;
        box->setObjectName(key);
        box->setRange(1, 1 << 26);
        box->setValue(static_cast<int>(value));
        form->addRow(label, box);
        connect(box, &QSpinBox::valueChanged, this, &CustomModelDialog::check);
    };
    const LayerSpec& layer = spec.layers.front();
    const ExpertSpec experts = firstExpertsOf(spec);
    const bool hasExperts = experts.count > 0;
    addSize("num_hidden_layers", tr("&Layers"), std::ssize(spec.layers));
    addSize("hidden_size", tr("&Width"), spec.width);
    addSize("num_attention_heads", tr("&Heads"), layer.mixer.heads);
    addSize("num_key_value_heads", tr("&Key-value heads"), layer.mixer.keyValueHeads);
    addSize("head_dim", tr("Width of a h&ead"), layer.mixer.headWidth);
    addSize("intermediate_size", tr("&MLP or expert width"), hasExperts ? experts.width : layer.mlp.width);
    addSize("num_experts", tr("E&xperts"), hasExperts ? experts.count : 8);
    addSize("num_experts_per_tok", tr("Experts for each &token"), hasExperts ? experts.perToken : 2);
    addSize("vocab_size", tr("&Vocabulary"), spec.vocabulary);
    addSize("max_position_embeddings", tr("&Positions"),
            std::max<std::int64_t>(spec.positionTableRows,
                                   session.plan() ? session.plan()->training.sequenceLength : 2048));
    tied_->setChecked(spec.tiedEmbeddings);
    outcome_->setWordWrap(true);
    outcome_->setObjectName("outcome");
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    use_ = buttons->button(QDialogButtonBox::Ok);
    form->addRow(QString(), tied_);
    form->addRow(outcome_);
    form->addRow(buttons);
    connect(family_, &QComboBox::currentIndexChanged, this, &CustomModelDialog::check);
    connect(tied_, &QCheckBox::toggled, this, &CustomModelDialog::check);
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(this, &QDialog::accepted, &session, [this, &session] {
        session.edit(session.document().with("model", {{"config", config()}}), tr("Change Model"));
    });
    check();
}

Json CustomModelDialog::config() const {
    const CustomFamily& family = customFamilies()[family_->currentIndex()];
    Json config{{"model_type", family.type}, {"tie_word_embeddings", tied_->isChecked()}};
    for (const auto& [key, box] : sizes_)
        if (const std::string own = configKeyOf(family, key); !own.empty())
            config[own] = box->value();
    return config;
}

void CustomModelDialog::check() {
    for (const auto& [key, box] : sizes_)
        box->setEnabled(!configKeyOf(customFamilies()[family_->currentIndex()], key).empty());
    try {
        outcome_->setText(
            tr("%1 parameters").arg(toQt(formatCount(readArchitecture(config(), "config").parameterCount()))));
        use_->setEnabled(true);
    } catch (const InputError& error) {
        outcome_->setText(toQt(error.what()));
        use_->setEnabled(false);
    }
    outcome_->setForegroundRole(use_->isEnabled() ? QPalette::WindowText : QPalette::BrightText);
}

} // namespace headroom::ui
