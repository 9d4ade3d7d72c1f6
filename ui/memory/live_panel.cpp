#include "ui/memory/live_panel.h"

#include "ui/memory/live_model.h"
#include "ui/session/session.h"
#include "ui/theme/symbols.h"
#include "ui/widgets/figure_table.h"
#include "ui/widgets/text.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

#include <numeric>
#include <utility>

namespace headroom::ui {
namespace {

QString groupKeyOf(const QModelIndex& row) {
    QString key;
    for (int column = LiveModel::CategoryColumn; column <= LiveModel::TensorColumn; ++column)
        key += row.siblingAtColumn(column).data().toString() + '\n';
    return key;
}

} // namespace

LivePanel::LivePanel(Session& session)
    : session_(session), model_(new LiveModel(this)), table_(new FigureTable), title_(headingLabel()),
      total_(mutedLabel()), filter_(new QLineEdit), backToPeak_(new QPushButton(tr("Back to peak"))) {
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(16, 7, 16, 0);
    layout->setSpacing(2);
    layout->addLayout(makeHeader());
    layout->addWidget(table_);
    setUpTable();

    for (const auto changed : {&Session::predictionChanged, &Session::subjectChanged, &Session::momentChanged})
        connect(&session_, changed, this, &LivePanel::load);
    load();
}

QLayout* LivePanel::makeHeader() {
    filter_->setPlaceholderText(tr("Filter"));
    filter_->setAccessibleName(tr("Filter live tensors"));
    filter_->setClearButtonEnabled(true);
    filter_->addAction(iconOf(Symbol::Search), QLineEdit::LeadingPosition);
    filter_->setFixedWidth(fontMetrics().averageCharWidth() * 28);
    connect(filter_, &QLineEdit::textChanged, model_, &LiveModel::setFilter);

    auto* grouped = new QCheckBox(tr("Group"));
    grouped->setToolTip(tr("Group by category, and join tensors that differ only in their layer"));
    grouped->setChecked(true);
    connect(grouped, &QCheckBox::toggled, this, &LivePanel::setGrouped);
    connect(backToPeak_, &QPushButton::clicked, this, [this] { session_.selectMoment(std::nullopt); });

    auto* header = new QHBoxLayout;
    header->setSpacing(10);
    header->addWidget(title_);
    header->addWidget(total_);
    header->addStretch();
    header->addWidget(backToPeak_);
    header->addWidget(grouped);
    header->addWidget(filter_);
    return header;
}

void LivePanel::setUpTable() {
    table_->setAccessibleName(tr("Live tensors"));
    table_->setModel(model_);
    table_->setSortingEnabled(true);
    table_->sortByColumn(LiveModel::SizeColumn, Qt::DescendingOrder);
    table_->setTreePosition(LiveModel::ModuleColumn);
    table_->header()->setSectionResizeMode(LiveModel::ModuleColumn, QHeaderView::Stretch);
    setGrouped(true);

    connect(table_, &QTreeView::expanded, this, [this](const QModelIndex& row) {
        if (filter_->text().isEmpty())
            opened_.insert(groupKeyOf(row));
    });
    connect(table_, &QTreeView::collapsed, this, [this](const QModelIndex& row) { opened_.remove(groupKeyOf(row)); });
    connect(model_, &LiveModel::modelReset, this, [this] {
        showRows();
        showTotal();
    });
}

void LivePanel::resizeEvent(QResizeEvent* /*event*/) {
    fitColumns();
}

/// In a narrow window, shrinks the text columns in proportion and leaves the number columns at full width.
void LivePanel::fitColumns() {
    const std::array words{24, 34, namesAreLines_ ? 72 : 27, 24, 0, 0, 24};
    constexpr std::array figures{0, 0, 0, 0, 8, 9, 0};
    constexpr int marginCharacters = 8;
    const int character = fontMetrics().averageCharWidth();
    const int room = width() / character - marginCharacters - std::accumulate(figures.begin(), figures.end(), 0);
    const int wanted = std::accumulate(words.begin() + (table_->isColumnHidden(0) ? 1 : 0), words.end(), 0);
    const double share = std::min(1.0, static_cast<double>(room) / wanted);
    if (std::exchange(wordsShare_, share) == share)
        return; // keep the widths that the user dragged
    for (int column = 0; column < std::ssize(words); ++column)
        table_->setColumnWidth(column, qRound((words[column] * share + figures[column]) * character));
}

void LivePanel::focusFilter() {
    filter_->setFocus(Qt::ShortcutFocusReason);
    filter_->selectAll();
}

void LivePanel::setGrouped(bool grouped) {
    model_->setGrouped(grouped);
    table_->setRootIsDecorated(grouped);
    table_->setColumnHidden(LiveModel::CategoryColumn, grouped);
    fitColumns();
}

void LivePanel::load() {
    const std::optional<Moment> moment = session_.moment();
    const auto timeline = session_.prediction() ? session_.subject().timeline : nullptr;
    backToPeak_->setVisible(moment.has_value());
    title_->setText(moment ? tr("Live at the cursor") : tr("Live at the peak"));
    // A recording's tensors are named after lines of code, which need more room.
    const bool namesAreLines = timeline && session_.prediction()->source != TraceSource::Simulation;
    if (std::exchange(namesAreLines_, namesAreLines) != namesAreLines) {
        wordsShare_ = 0;
        fitColumns();
    }
    if (!timeline) {
        job_.cancel();
        return model_->setAllocations({});
    }
    job_.start(
        [timeline, moment](const JobContext&) { return timeline->liveAt(moment.value_or(timeline->peakMoment())); },
        [this](const std::vector<LiveAllocation>& live) { model_->setAllocations(live); },
        [this](const InputError& error) {
            model_->setAllocations({});
            total_->setText(toQt(error.cause()));
        });
}

void LivePanel::showRows(const QModelIndex& parent) {
    const bool showsMatches = !parent.isValid() && !filter_->text().isEmpty();
    for (int row = 0; row < model_->rowCount(parent); ++row) {
        const QModelIndex group = model_->index(row, 0, parent);
        if (model_->hasChildren(group) && (showsMatches || opened_.contains(groupKeyOf(group)))) {
            table_->expand(group);
            showRows(group);
        }
    }
}

void LivePanel::showTotal() {
    const QString all = bytesText(model_->allBytes());
    total_->setText(model_->allBytes().isZero() ? QString()
                    : filter_->text().isEmpty() ? all
                                                : tr("%1 of %2 match").arg(bytesText(model_->shownBytes()), all));
}

} // namespace headroom::ui
