#include "ui/layout/layout_page.h"

#include "core/plan/strategy/strategy_options.h"
#include "core/whatif/advice/balance.h"
#include "core/whatif/advice/edits.h"
#include "ui/layout/cluster_chart.h"
#include "ui/layout/layout_chart.h"
#include "ui/session/session.h"
#include "ui/widgets/text.h"

#include <QBoxLayout>
#include <QLabel>
#include <QMenu>
#include <QPushButton>

namespace headroom::ui {

LayoutPage::LayoutPage(Session& session)
    : Page(session, tr("Layout")), cluster_(new ClusterChart), chart_(new LayoutChart), caption_(headingLabel()),
      note_(mutedLabel()), balance_(new QPushButton(tr("Balance"))), balancing_(this) {
    chart_->setAccessibleName(tr("Weights across the ranks"));
    cluster_->setAccessibleName(tr("GPUs by headroom"));
    balance_->setObjectName("balance");
    balance_->setToolTip(plainTip(tr("Works out the max_memory that evens out the training peaks.")));
    auto* heading = new QHBoxLayout;
    heading->addWidget(caption_);
    heading->addWidget(note_, 1);
    heading->addWidget(balance_);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(16, 12, 16, 8);
    layout->addWidget(headingLabel(tr("Cluster")));
    layout->addWidget(cluster_);
    layout->addLayout(heading);
    layout->addWidget(chart_, 1);
    greyWhileStale(this);
    connect(cluster_, &ClusterChart::subjectPicked, &session, &Session::selectSubject);
    connect(balance_, &QPushButton::clicked, this, &LayoutPage::balanceLayers);
    connect(&session, &Session::documentChanged, &balancing_, &BackgroundJob::cancel);
    connect(&balancing_, &BackgroundJob::runningChanged, balance_, &QWidget::setDisabled);
    connect(&session, &Session::predictionChanged, this, &LayoutPage::showPrediction);
}

void LayoutPage::addMenuActions(const Menus& menus) {
    QAction* action = menus.tools->addAction(tr("&Balance the Device Map"), this, [this] {
        emit raiseRequested();
        balanceLayers();
    });
    connect(&session(), &Session::validityChanged, action, [this, action] {
        action->setEnabled(session().isCurrent() && session().plan() && session().plan()->strategy->spansGpus());
    });
}

void LayoutPage::showEvent(QShowEvent* /*event*/) {
    showPrediction();
}

void LayoutPage::showPrediction() {
    if (!isVisible())
        return;
    const std::shared_ptr<const Plan>& plan = session().plan();
    cluster_->setPrediction(session().prediction(), plan ? plan->cluster.gpusPerNode() : 1);
    static_cast<QVBoxLayout*>(layout())->setStretchFactor(cluster_, plan && plan->cluster.nodes > 1 ? 1 : 0);
    cluster_->setMinimumHeight(110);
    chart_->setMap(plan ? layoutMapOf(*plan) : LayoutMap());
    balance_->setVisible(plan && plan->strategy->spansGpus());
    Bytes all;
    Bytes padding;
    for (const LayoutMap::Row& row : chart_->map().rows)
        for (const LayoutMap::Piece& piece : row.pieces) {
            all += piece.size;
            padding += piece.padding;
        }
    caption_->setText(toQt(chart_->map().caption));
    note_->setText(padding * 1000 <= all
                       ? QString()
                       : tr("Hatched is padding: %1% of the rows shown").arg(100 * ratio(padding, all), 0, 'f', 1));
}

void LayoutPage::balanceLayers() {
    note_->setText(tr("Balancing…"));
    balancing_.start([document = session().document()](
                         const JobContext& job) { return balance(document, [&job] { return job.cancelled(); }); },
                     [this](const std::optional<Balance>& even) {
                         note_->setText(!even ? tr("This plan cannot be balanced.") : tr("The layers are balanced."));
                         if (even)
                             session().edit(applied(session().document(), even->fix().edits), tr("Balance"));
                     },
                     [this](const InputError& error) { note_->setText(toQt(error.what())); });
}

} // namespace headroom::ui
