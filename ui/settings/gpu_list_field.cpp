#include "ui/settings/gpu_list_field.h"

#include "core/plan/catalog/catalog.h"
#include "ui/session/session.h"
#include "ui/settings/value_edit.h"
#include "ui/settings/value_text.h"
#include "ui/theme/symbols.h"
#include "ui/widgets/search_picker.h"
#include "ui/widgets/text.h"

#include <QGridLayout>
#include <QLabel>
#include <QToolButton>
#include <nlohmann/json.hpp>

namespace headroom::ui {
namespace {

constexpr const char* gpuListKey = "cluster.gpus";

std::string gpuKey(std::size_t row, const std::string& tail = {}) {
    return gpuListKey + ("." + std::to_string(row)) + tail;
}

Json gpuListOf(const PlanDocument& document) {
    const Json* list = document.find(gpuListKey);
    return list != nullptr && list->is_array() ? *list : Json::array();
}

std::vector<SearchPicker::Item> gpuItems() {
    std::vector<SearchPicker::Item> items;
    for (const Gpu& gpu : gpuPresets())
        items.push_back(
            {toQt(gpu.preset), toQt(gpu.name), (gpu.capacityIsDerived ? "≈ " : "") + bytesText(gpu.capacity)});
    return items;
}

QToolButton* makeListButton(Symbol symbol, const QString& name) {
    auto* button = new QToolButton;
    button->setIcon(iconOf(symbol));
    button->setAutoRaise(true);
    button->setToolTip(name);
    button->setAccessibleName(name);
    return button;
}

} // namespace

GpuListField::GpuListField(Session& session) : Field(session), grid_(new QGridLayout) {
    grid_->setSpacing(4);
    grid_->setColumnStretch(0, 1);
    int column = 0;
    for (const QString& heading : {tr("GPUs in each node"), tr("Count"), tr("Memory")}) {
        QLabel* label = mutedLabel(heading);
        label->setFont(scaledFont(font(), 0.92));
        grid_->addWidget(label, 0, column++);
    }
    QToolButton* add = makeListButton(Symbol::Plus, tr("Add another kind of card"));
    add->setObjectName("addGpu");
    add->setFixedSize(22, 22);
    connect(add, &QToolButton::clicked, this, &GpuListField::addCard);
    grid_->addWidget(add, 0, column);
    addContent(grid_);
}

void GpuListField::appendRow() {
    const std::size_t index = rows_.size();
    const Setting count{gpuKey(index, ".count"), {}, SettingType::Integer, "GPU count", {}, {}, "1", {}, 1};
    const Row row{new SearchPicker(gpuItems()), new ValueEdit(session(), count), new ValueEdit(session(), {}),
                  makeListButton(Symbol::Close, tr("Remove these cards"))};
    addControl(gpuKey(index, ".preset"), row.card, tr("GPU kind %1").arg(index + 1));
    addControl(gpuKey(index, ".count"), row.count, tr("Count of GPU kind %1").arg(index + 1));
    addControl(gpuKey(index, ".memory"), row.memory, tr("Memory of GPU kind %1").arg(index + 1));
    row.card->setPlaceholderText(tr("Any card"));
    row.card->setToolTip(plainTip(tr("Type any part of a card's name. Clear it to give a card by its memory alone.")));
    row.count->setToolTip(plainTip(tr("Cards of this kind in each node. Sharded state is divided among all of them.")));
    row.memory->setToolTip(plainTip(tr("What PyTorch can use on each card, such as 24 GiB, in place of the "
                                       "catalogue's figure. It is PyTorch's total_memory.")));
    row.count->setFixedWidth(fontMetrics().horizontalAdvance("000") + 16);
    row.memory->setFixedWidth(fontMetrics().horizontalAdvance("00.0 GiB") + 16);
    row.remove->setFixedSize(22, 22);
    row.remove->setObjectName(QString("removeGpu%1").arg(index));

    connect(row.card, &SearchPicker::picked, this, [this, index](const QString& name) { pickCard(index, name); });
    connect(row.remove, &QToolButton::clicked, this,
            [this, index] { session().edit(session().document().without(gpuKey(index)), tr("Remove GPUs")); });
    int column = 0;
    for (QWidget* part : std::initializer_list<QWidget*>{row.card, row.count, row.memory, row.remove}) {
        grid_->addWidget(part, static_cast<int>(index) + 1, column++);
        part->show(); // now rather than later, so that it can take the focus
    }
    rows_.push_back(row);
}

void GpuListField::dropLastRow() {
    const Row row = rows_.back();
    rows_.pop_back();
    for (QWidget* part : std::initializer_list<QWidget*>{row.card, row.count, row.memory, row.remove}) {
        part->blockSignals(true);
        removeControl(part);
        grid_->removeWidget(part);
        part->hide();
        part->deleteLater();
    }
}

void GpuListField::showDocument() {
    const PlanDocument& document = session().document();
    const std::size_t wanted = std::max<std::size_t>(gpuListOf(document).size(), 1);
    const bool changes = wanted != rows_.size();
    while (rows_.size() < wanted)
        appendRow();
    while (rows_.size() > wanted)
        dropLastRow();
    for (std::size_t index = 0; index < wanted; ++index) {
        const Row& row = rows_[index];
        const QString preset = textOfValue(document.find(gpuKey(index, ".preset")), SettingType::Text);
        const Gpu* card = findGpuPreset(preset.toStdString());
        const Json capacity = card != nullptr ? Json(bytesText(card->capacity).toStdString()) : Json();
        row.card->setCurrent(preset);
        row.count->showDocument();
        row.memory->setSetting(
            {gpuKey(index, ".memory"), {}, SettingType::Size, "GPU memory", {}, {}, capacity.dump()});
        row.memory->showDocument();
        row.remove->setEnabled(wanted > 1);
    }
    if (changes)
        emit rowsChanged();
}

void GpuListField::pickCard(std::size_t row, const QString& name) {
    const PlanDocument& document = session().document();
    const std::string key = gpuKey(row, ".preset");
    if (name == textOfValue(document.find(key), SettingType::Text))
        return;
    // Drop the previous card's overrides, such as its memory size, or they would apply to the new card.
    PlanDocument base = document;
    if (findGpuPreset(name.toStdString()) != nullptr)
        for (const char* own : {".memory", ".name", ".compute_capability", ".context", ".nccl"})
            base = base.without(gpuKey(row, own));
    session().edit(name.isEmpty() ? base.without(key) : base.with(key, name.toStdString()), tr("Change GPU"));
}

void GpuListField::addCard() {
    Json list = gpuListOf(session().document());
    Json card = !list.empty() && list.back().is_object() ? list.back() : Json{{"preset", gpuPresets().front().preset}};
    card["count"] = 1;
    list.push_back(card);
    session().edit(session().document().with(gpuListKey, list), tr("Add GPUs"));
    rows_.back().card->setFocus(Qt::TabFocusReason);
}

} // namespace headroom::ui
