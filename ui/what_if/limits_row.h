#pragma once

#include "core/whatif/explore/plan_limits.h"
#include "ui/session/background_job.h"

#include <QWidget>

class QPushButton;

namespace headroom::ui {

class Session;

/// The largest micro-batch, the longest sequence and the fewest GPUs for the open plan, each a button that loads it.
class LimitsRow : public QWidget {
    Q_OBJECT

public:
    explicit LimitsRow(Session& session);

    /// Computes the limits again if the plan has changed since the last time.
    void bringUpToDate();
    void stop();

private:
    void showLimits();

    Session& session_;
    std::vector<QPushButton*> buttons_;
    std::vector<PlanLimit> limits_;
    std::optional<PlanDocument> asked_;
    BackgroundJob job_{this};
};

} // namespace headroom::ui
