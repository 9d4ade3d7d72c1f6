#pragma once

#include "core/whatif/explore/sweep.h"
#include "ui/page.h"
#include "ui/session/background_job.h"

#include <QTimer>

class QComboBox;
class QLabel;
class QProgressBar;
class QPushButton;

namespace headroom::ui {

class AxisPicker;
class FitMap;
class LimitsRow;
class LineChart;

/// The open plan along one setting, as a curve, or along two, as a map. It follows every edit while it is in view.
class SweepPage : public Page {
    Q_OBJECT

public:
    explicit SweepPage(Session& session);

    [[nodiscard]] bool needsPlan() const override { return true; }
    /// Null while the chosen settings or values are invalid.
    [[nodiscard]] const Sweep* sweep() const { return sweep_ ? &*sweep_ : nullptr; }

protected:
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    void followDocument();
    void start();
    void stop();
    void showSweep();
    void load(std::size_t point);

    AxisPicker* first_;
    AxisPicker* second_;
    LimitsRow* limits_;
    LineChart* curve_;
    FitMap* map_;
    QComboBox* subject_;
    QLabel* status_;
    QProgressBar* progress_;
    QPushButton* stop_;
    std::optional<Sweep> sweep_;
    std::vector<std::vector<std::size_t>> pointsOfSeries_;
    QTimer repaint_; ///< limits how often arriving points redraw the chart
    BackgroundJob job_{this};
};

} // namespace headroom::ui
