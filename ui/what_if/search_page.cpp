#include "ui/what_if/search_page.h"

#include "core/base/error.h"
#include "core/prediction/text/headline.h"
#include "core/whatif/explore/search_report.h"
#include "ui/session/session.h"
#include "ui/what_if/candidate_view.h"
#include "ui/what_if/search_terms_dialog.h"
#include "ui/widgets/text.h"

#include <QCheckBox>
#include <QGridLayout>
#include <QLabel>
#include <QMenu>
#include <QProgressBar>
#include <QPushButton>

#include <algorithm>

namespace headroom::ui {

SearchPage::SearchPage(Session& session)
    : Page(session, tr("Search")), view_(new CandidateView), answer_(headingLabel()), note_(mutedLabel()),
      progress_(new QProgressBar), stop_(new QPushButton(tr("Stop"))) {
    answer_->setObjectName("searchAnswer");
    answer_->setTextInteractionFlags(Qt::TextSelectableByMouse);
    note_->setObjectName("searchNote");
    for (QLabel* label : {answer_, note_}) {
        label->setWordWrap(true);
        label->setMinimumWidth(1);
    }
    QSizePolicy keepsRoom = view_->sizePolicy();
    keepsRoom.setRetainSizeWhenHidden(true);
    view_->setSizePolicy(keepsRoom);

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(16, 12, 16, 8);
    layout->addLayout(makeToolRow());
    layout->addLayout(makeLocks());
    layout->addSpacing(4);
    layout->addWidget(answer_);
    layout->addWidget(note_);
    layout->addWidget(view_, 1);

    connect(&job_, &BackgroundJob::runningChanged, this, &SearchPage::showState);
    connect(&session, &Session::documentChanged, this, &SearchPage::showState);
    connect(view_, &CandidateView::loadRequested, this,
            [&session](const PlanDocument& document) { session.edit(document, tr("Load a Plan from the Search")); });
    showResult();
}

QLayout* SearchPage::makeToolRow() {
    auto* fit = new QPushButton(tr("Make It Fit"));
    auto* hardware = new QPushButton(tr("What Do I Need?"));
    auto* terms = new QPushButton(tr("Cards and Prices…"));
    fit->setObjectName("makeItFit");
    fit->setToolTip(plainTip(tr("Searches strategies and settings on this plan's hardware.")));
    hardware->setObjectName("findHardware");
    hardware->setToolTip(
        plainTip(tr("Searches the cards of the catalogue for the fewest that fit, with and without offload.")));
    terms->setObjectName("searchTerms");
    stop_->setObjectName("stopSearch");
    progress_->setAccessibleName(tr("Progress of the search"));
    progress_->setTextVisible(false);
    progress_->setFixedSize(140, 14);
    greyWhileStale(fit);
    greyWhileStale(hardware);
    connect(fit, &QPushButton::clicked, this, [this] { start(false); });
    connect(hardware, &QPushButton::clicked, this, [this] { start(true); });
    connect(terms, &QPushButton::clicked, this, &SearchPage::editTerms);
    connect(stop_, &QPushButton::clicked, this, &SearchPage::stop);
    auto* row = new QHBoxLayout;
    for (QWidget* widget : std::initializer_list<QWidget*>{fit, hardware, stop_, progress_})
        row->addWidget(widget);
    row->addStretch();
    row->addWidget(terms);
    return row;
}

QLayout* SearchPage::makeLocks() {
    constexpr int columns = 5;
    auto* grid = new QGridLayout;
    grid->setVerticalSpacing(2);
    grid->addWidget(mutedLabel(tr("Lock")), 0, 0);
    for (const Lock lock : allLocks) {
        auto* box = new QCheckBox(toQt(labelOf(lock)));
        box->setObjectName("lock." + toQt(nameOf(lock)));
        box->setAccessibleName(tr("Lock: %1").arg(box->text()));
        box->setToolTip(plainTip(tr("Unlocked, the search may try: %1").arg(toQt(descriptionOf(lock)))));
        box->setChecked(locks_.holds(lock));
        connect(box, &QCheckBox::toggled, this, [this, lock](bool held) { locks_ = locks_.with(lock, held); });
        grid->addWidget(box, static_cast<int>(lock) / columns, 1 + static_cast<int>(lock) % columns);
    }
    grid->setColumnStretch(columns + 1, 1);
    grid->setHorizontalSpacing(14);
    return grid;
}

void SearchPage::addMenuActions(const Menus& menus) {
    for (const bool forHardware : {false, true})
        menus.tools->addAction(forHardware ? tr("&What Do I Need?") : tr("&Make It Fit"), this, [this, forHardware] {
            emit raiseRequested();
            start(forHardware);
        });
}

void SearchPage::start(bool forHardware) {
    isForHardware_ = forHardware;
    isWhole_ = false;
    searched_ = session().document();
    result_ = {};
    progress_->setRange(0, 0);
    job_.start(
        [this, forHardware, document = session().document(), locks = locks_,
         terms = SearchTerms::saved()](const JobContext& job) {
            const auto showProgress = [&](int done, int total) {
                job.post([this, done, total] {
                    progress_->setRange(0, total);
                    progress_->setValue(done);
                });
            };
            const auto showCandidate = [&](const Candidate& candidate) {
                job.post([this, candidate] {
                    result_.candidates.push_back(candidate);
                    showResult();
                });
            };
            const SearchObserver observer{[&job] { return job.cancelled(); }, showProgress, showCandidate};
            const SearchOptions options{locks, terms.links};
            return forHardware ? findHardware(document, terms.hardware, options, observer)
                               : makeItFit(document, options, observer);
        },
        [this](SearchResult result) {
            result_ = std::move(result);
            isWhole_ = true;
            showResult();
        },
        [this](const InputError& error) { answer_->setText(toQt(error.what())); });
    showResult();
}

void SearchPage::stop() {
    job_.cancel();
    showResult();
}

void SearchPage::editTerms() {
    auto* dialog = new SearchTermsDialog(this);
    connect(dialog, &QDialog::accepted, this, &SearchPage::showResult);
    dialog->open();
}

void SearchPage::showResult() {
    const Prices prices = isForHardware_ ? SearchTerms::saved().hardware.prices : Prices();
    if (isForHardware_)
        rankHardware(result_.candidates, prices);
    else
        rankCandidates(result_.candidates);
    std::vector<CandidateView::Entry> entries;
    for (const Candidate& candidate : result_.candidates)
        entries.push_back(
            {toQt((isForHardware_ ? hardwareText(candidate) + ", " : "") + candidate.strategy), candidate});
    for (const auto& [locks, candidate] : result_.releases)
        entries.push_back({tr("Unlock %1: %2").arg(toQt(locksText(locks)), toQt(candidate.strategy)), candidate});
    if (result_.closest)
        entries.push_back({tr("Closest: %1").arg(toQt(result_.closest->strategy)), *result_.closest});
    for (CandidateView::Entry& entry : entries)
        entry.candidate.isShortlisted = entry.candidate.isShortlisted || result_.candidates.empty();
    view_->setVisible(!entries.empty());
    view_->setEntries(std::move(entries), prices);
    answer_->setText(isWhole_ ? toQt(isForHardware_ ? hardwareAnswer(result_.candidates) : fittingAnswer(result_))
                     : job_.isRunning() ? tr("Searching…")
                     : searched_        ? tr("Stopped: there may be better plans than those found so far.")
                                        : QString());
    showState();
}

void SearchPage::showState() {
    stop_->setVisible(job_.isRunning());
    progress_->setVisible(job_.isRunning());
    answer_->setVisible(searched_.has_value());
    const auto& entries = view_->entries();
    const auto isOpen = [&](const CandidateView::Entry& entry) {
        return entry.candidate.document == session().document();
    };
    const bool isStale =
        searched_ && *searched_ != session().document() && std::none_of(entries.begin(), entries.end(), isOpen);
    note_->setForegroundRole(isStale ? QPalette::BrightText : QPalette::PlaceholderText);
    note_->setText(!searched_ ? tr("Lock what must stay, then search this hardware for settings that fit, or the "
                                   "catalogue for the least hardware.")
                   : isStale  ? tr("The plan has changed since this search.")
                              : tr("Every plan here was simulated in full. Step times are rough: use them to rank.") +
                                   (isForHardware_ ? " " + tr(hostCaveat) : QString()));
}

} // namespace headroom::ui
