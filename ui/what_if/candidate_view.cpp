#include "ui/what_if/candidate_view.h"

#include "core/whatif/explore/search_report.h"
#include "ui/charts/line_chart.h"
#include "ui/theme/symbols.h"
#include "ui/widgets/figure_table.h"
#include "ui/widgets/text.h"

#include <QCheckBox>
#include <QGridLayout>
#include <QHeaderView>
#include <QLabel>
#include <QPushButton>

#include <algorithm>

namespace headroom::ui {

CandidateView::CandidateView()
    : table_(new FigureTable), plot_(new LineChart), showsAll_(new QCheckBox), title_(headingLabel()),
      detail_(plainLabel()), load_(new QPushButton(tr("Load This Plan"))) {
    table_->setObjectName("candidates");
    table_->setAccessibleName(tr("Plans found"));
    table_->setRootIsDecorated(false);
    table_->setTextElideMode(Qt::ElideRight);
    table_->setSelectionMode(QAbstractItemView::SingleSelection);
    table_->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Ignored);
    table_->setModel(&model_);
    plot_->setObjectName("candidatePlot");
    plot_->setAccessibleName(tr("Headroom against speed"));
    showsAll_->setObjectName("showAllCandidates");
    detail_->setObjectName("candidateDetail");
    detail_->setAlignment(Qt::AlignTop);
    detail_->setTextInteractionFlags(Qt::TextSelectableByMouse);
    detail_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    load_->setObjectName("loadCandidate");
    for (QLabel* label : {title_, detail_}) {
        label->setWordWrap(true);
        label->setMinimumWidth(1);
    }

    auto* actions = new QHBoxLayout;
    actions->addWidget(load_);
    actions->addStretch();
    actions->addWidget(showsAll_);
    auto* words = new QVBoxLayout;
    words->addWidget(title_);
    words->addWidget(detail_, 1);
    words->addLayout(actions);
    auto* layout = new QGridLayout(this);
    layout->setContentsMargins({});
    layout->setHorizontalSpacing(20);
    layout->addWidget(table_, 0, 0, 1, 2);
    layout->addLayout(words, 1, 0);
    layout->addWidget(plot_, 1, 1);
    layout->setRowStretch(0, 4);
    layout->setRowStretch(1, 5);
    layout->setColumnStretch(0, 1);
    layout->setColumnStretch(1, 1);

    connect(showsAll_, &QCheckBox::toggled, this, &CandidateView::fillTable);
    connect(table_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, [this](const QModelIndex& row) {
        if (row.isValid())
            pick(entryOfRow_[row.row()]);
    });
    connect(table_, &FigureTable::activated, load_, &QPushButton::click);
    connect(plot_, &LineChart::pointPicked, this,
            [this](int series, int point) { pick(entriesOfSeries_[series][point]); });
    connect(load_, &QPushButton::clicked, this, [this] {
        if (picked_)
            emit loadRequested(entries_[*picked_].candidate.document);
    });
}

void CandidateView::setEntries(std::vector<Entry> entries, const Prices& prices) {
    // More results keep coming, and must not take away one that the user has picked.
    const auto isPicked = [&](const Entry& entry) {
        return picked_ && *picked_ > 0 && entry.candidate.document == entries_[*picked_].candidate.document;
    };
    const std::size_t kept = std::find_if(entries.begin(), entries.end(), isPicked) - entries.begin();
    entries_ = std::move(entries);
    prices_ = prices;
    picked_ = entries_.empty() ? std::nullopt : std::optional(kept < entries_.size() ? kept : 0);
    showsAll_->setText(tr("List all %1").arg(entries_.size()));
    showsAll_->setVisible(
        std::any_of(entries_.begin(), entries_.end(), [](const Entry& each) { return !each.candidate.isShortlisted; }));
    fillTable();
    fillPlot();
}

void CandidateView::fillTable() {
    model_.clear();
    entryOfRow_.clear();
    for (std::size_t index = 0; index < entries_.size(); ++index) {
        const auto& [title, candidate] = entries_[index];
        if (!candidate.isShortlisted && !showsAll_->isChecked())
            continue;
        QList<QStandardItem*> row{
            new QStandardItem(iconOf(symbolOf(candidate.outcome.verdict, !candidate.outcome.unchecked.empty())), title),
            new QStandardItem(toQt(changesText(candidate))),
            figureCell(candidate.altersMathematics() ? tr("Altered") : tr("Same")),
            bytesCell(candidate.outcome.peak.total, candidate.outcome.capacity),
            bytesCell(candidate.outcome.hostPeak),
            figureCell(toQt(secondsText(candidate.time.total())))};
        for (QStandardItem* words : {row[0], row[1]})
            words->setToolTip(plainTip(words->text()));
        if (const std::optional<double> price = priceOf(candidate, prices_); !prices_.empty())
            row << figureCell(price ? QString::number(*price, 'f', 2) : "–");
        entryOfRow_.push_back(index);
        model_.appendRow(row);
    }
    QStringList headings{tr("Plan"),     tr("Changes"),   tr("Mathematics"),
                         tr("GPU peak"), tr("Host peak"), tr("Rough step")};
    if (!prices_.empty())
        headings << tr("An hour");
    table_->showModel(model_, headings, 2);
    pick(picked_);
}

void CandidateView::fillPlot() {
    using Style = LineChart::Style;
    using Tone = LineChart::Tone;
    const bool countsImages = !entries_.empty() && entries_.front().candidate.time.tokens == 0;
    LineChart::Content content{.series = {{tr("Others"), Style::Dots, Tone::Muted},
                                          {tr("Short list"), Style::Dots, Tone::Accent},
                                          {tr("Alters the mathematics"), Style::Crosses, Tone::Caution}},
                               .xTitle = countsImages ? tr("Rough speed, images a second")
                                                      : tr("Rough speed, tokens a second"),
                               .yTitle = tr("GPU headroom")};
    entriesOfSeries_.assign(content.series.size(), {});
    for (std::size_t index = 0; index < entries_.size(); ++index) {
        const auto& [title, candidate] = entries_[index];
        const std::size_t series = candidate.altersMathematics() ? 2 : candidate.isShortlisted ? 1 : 0;
        content.series[series].points.emplace_back(candidate.time.throughput(),
                                                   coordinateOf(candidate.outcome.headroom()));
        content.series[series].tips << title + "\n" + toQt(outcomeText(candidate.outcome));
        entriesOfSeries_[series].push_back(index);
    }
    plot_->setContent(std::move(content));
}

void CandidateView::pick(std::optional<std::size_t> entry) {
    picked_ = entry;
    load_->setEnabled(entry.has_value());
    if (!entry)
        return;
    const auto& [title, candidate] = entries_[*entry];
    title_->setText(title);
    QStringList lines;
    for (const std::string& line : {outcomeText(candidate.outcome) + ".", changesText(candidate) + ".",
                                    mathematicsText(candidate), stepTimeText(candidate.time)})
        lines << toQt(line);
    detail_->setText(lines.join("\n\n"));
    const auto row = std::find(entryOfRow_.begin(), entryOfRow_.end(), *entry) - entryOfRow_.begin();
    table_->setCurrentIndex(model_.index(static_cast<int>(row), 0));
}

} // namespace headroom::ui
