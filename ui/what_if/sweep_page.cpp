#include "ui/what_if/sweep_page.h"

#include "core/base/error.h"
#include "ui/session/session.h"
#include "ui/what_if/axis_picker.h"
#include "ui/what_if/fit_map.h"
#include "ui/what_if/limits_row.h"
#include "ui/what_if/sweep_curve.h"
#include "ui/widgets/text.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QProgressBar>
#include <QPushButton>

#include <algorithm>

namespace headroom::ui {
namespace {

bool isDone(const SweepPoint& point) {
    return point.outcome || !point.refusal.empty();
}

/// Whether both have the same plan at every point, as they do after a point is loaded.
bool hasSamePoints(const Sweep& a, const Sweep& b) {
    const auto isSameAxis = [](const SweepAxis& x, const SweepAxis& y) {
        return x.setting.key == y.setting.key && x.values == y.values;
    };
    try {
        return std::equal(a.axes.begin(), a.axes.end(), b.axes.begin(), b.axes.end(), isSameAxis) &&
               a.documentAt(0) == b.documentAt(0) &&
               a.documentAt(a.points.size() - 1) == b.documentAt(b.points.size() - 1);
    } catch (const InputError&) {
        return false;
    }
}

} // namespace

SweepPage::SweepPage(Session& session)
    : Page(session, tr("Sweep")), first_(new AxisPicker("firstSweep", tr("Setting to sweep"))),
      second_(new AxisPicker("secondSweep", tr("Second setting"), tr("Nothing else"))), limits_(new LimitsRow(session)),
      curve_(new LineChart), map_(new FitMap), subject_(new QComboBox), status_(mutedLabel()),
      progress_(new QProgressBar), stop_(new QPushButton) {
    curve_->setObjectName("sweepCurve");
    curve_->setAccessibleName(tr("Peak along the setting"));
    subject_->setAccessibleName(tr("Memory to draw"));
    subject_->addItems({tr("Fullest GPU"), tr("Fullest host")});
    status_->setObjectName("sweepStatus");
    status_->setWordWrap(true);
    status_->setMinimumWidth(1);
    stop_->setObjectName("stopSweep");
    progress_->setAccessibleName(tr("Points simulated"));
    progress_->setTextVisible(false);
    progress_->setFixedSize(140, 14);

    auto* request = new QHBoxLayout;
    request->addWidget(plainLabel(tr("Vary")));
    request->addWidget(first_, 1);
    request->addWidget(plainLabel(tr("and")));
    request->addWidget(second_, 1);
    auto* footer = new QHBoxLayout;
    footer->addStrut(subject_->sizeHint().height() + 2);
    footer->addWidget(status_, 1);
    for (QWidget* widget : std::initializer_list<QWidget*>{progress_, stop_, subject_})
        footer->addWidget(widget);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(16, 12, 16, 8);
    layout->addWidget(limits_);
    layout->addSpacing(4);
    layout->addLayout(request);
    layout->addWidget(curve_, 1);
    layout->addWidget(map_, 1);
    layout->addLayout(footer);

    repaint_.setSingleShot(true);
    repaint_.setInterval(100);
    connect(&repaint_, &QTimer::timeout, this, &SweepPage::showSweep);
    connect(&session, &Session::validityChanged, this, &SweepPage::followDocument);
    connect(first_, &AxisPicker::changed, this, &SweepPage::start);
    connect(second_, &AxisPicker::changed, this, &SweepPage::start);
    connect(subject_, &QComboBox::currentIndexChanged, this, &SweepPage::showSweep);
    connect(stop_, &QPushButton::clicked, this, [this] { job_.isRunning() ? stop() : followDocument(); });
    connect(map_, &FitMap::pointPicked, this, &SweepPage::load);
    connect(curve_, &LineChart::pointPicked, this,
            [this](int series, int point) { load(pointsOfSeries_[series][point]); });
    showSweep();
}

void SweepPage::showEvent(QShowEvent* /*event*/) {
    followDocument();
}

void SweepPage::hideEvent(QHideEvent* /*event*/) {
    stop();
}

void SweepPage::followDocument() {
    if (!isVisible())
        return;
    first_->offerSettingsOf(session().document());
    second_->offerSettingsOf(session().document());
    limits_->bringUpToDate();
    start();
}

void SweepPage::start() {
    std::vector<AxisRequest> requests;
    for (const AxisPicker* picker : {first_, second_})
        if (const std::optional<AxisRequest> request = picker->request())
            requests.push_back(*request);
    map_->setSweep(nullptr);
    try {
        Sweep next = Sweep::prepare(session().document(), requests);
        if (sweep_ && hasSamePoints(next, *sweep_) &&
            (job_.isRunning() || std::all_of(sweep_->points.begin(), sweep_->points.end(), isDone)))
            return showSweep();
        sweep_ = next;
        job_.start(
            [this, sweep = std::move(next)](const JobContext& job) {
                const auto report = [&](std::size_t index, const SweepPoint& point) {
                    job.post([this, index, point] {
                        if (sweep_)
                            sweep_->points[index] = point;
                        if (!repaint_.isActive())
                            repaint_.start();
                    });
                };
                simulatePoints(sweep, report, [&job] { return job.cancelled(); });
                return true;
            },
            [this](bool) { showSweep(); }, [this](const InputError& error) { status_->setText(toQt(error.what())); });
        // Keep the old curve for a moment, so that a quick sweep replaces it without a flicker.
        if (sweep_->axes.size() == 1 && curve_->isVisible())
            return repaint_.start();
        showSweep();
    } catch (const InputError& error) {
        job_.cancel();
        sweep_.reset();
        status_->setText(toQt(error.what()));
        showSweep();
    }
}

void SweepPage::stop() {
    job_.cancel();
    limits_->stop();
    showSweep();
}

void SweepPage::showSweep() {
    repaint_.stop();
    const bool isMap = sweep_ && sweep_->axes.size() == 2;
    SweepCurve curve = sweep_ && !isMap ? curveOf(*sweep_, subject_->currentIndex() == 1) : SweepCurve();
    pointsOfSeries_ = std::move(curve.points);
    curve_->setContent(std::move(curve.content));
    map_->setSweep(isMap ? &*sweep_ : nullptr);
    curve_->setVisible(!isMap);
    map_->setVisible(isMap);
    subject_->setVisible(sweep_ && !isMap);
    const auto total = sweep_ ? static_cast<int>(sweep_->points.size()) : 0;
    const auto done =
        sweep_ ? static_cast<int>(std::count_if(sweep_->points.begin(), sweep_->points.end(), isDone)) : 0;
    progress_->setRange(0, total);
    progress_->setValue(done);
    progress_->setVisible(job_.isRunning());
    stop_->setText(job_.isRunning() ? tr("Stop") : tr("Start Again"));
    stop_->setVisible(done < total);
    status_->setForegroundRole(sweep_ ? QPalette::PlaceholderText : QPalette::BrightText);
    if (sweep_)
        status_->setText(
            done < total
                ? tr("%1 of %2 points simulated.").arg(done).arg(total)
                : tr("Click a point to load its plan; hover over it for the figures, or for why it is refused."));
}

void SweepPage::load(std::size_t point) {
    if (!sweep_ || point >= sweep_->points.size())
        return;
    if (sweep_->points[point].refusal.empty())
        session().edit(sweep_->documentAt(point), tr("Load a Point of the Sweep"));
    else
        status_->setText(tipOf(*sweep_, point).replace('\n', ". "));
}

} // namespace headroom::ui
