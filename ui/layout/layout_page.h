#pragma once

#include "ui/page.h"
#include "ui/session/background_job.h"

class QLabel;
class QPushButton;

namespace headroom::ui {

class ClusterChart;
class LayoutChart;

/// The cluster by headroom, and how the weights lie across its ranks.
class LayoutPage : public Page {
    Q_OBJECT
public:
    explicit LayoutPage(Session& session);

    [[nodiscard]] bool needsPlan() const override { return true; }
    void addMenuActions(const Menus& menus) override;

protected:
    void showEvent(QShowEvent* event) override;

private:
    void showPrediction();
    void balanceLayers();

    ClusterChart* cluster_;
    LayoutChart* chart_;
    QLabel* caption_;
    QLabel* note_;
    QPushButton* balance_;
    BackgroundJob balancing_;
};

} // namespace headroom::ui
