#pragma once

#include "core/whatif/explore/comparison.h"
#include "ui/page.h"
#include "ui/session/background_job.h"

#include <QStandardItemModel>

class QComboBox;
class QLabel;
class QStackedWidget;

namespace headroom::ui {

class FigureTable;
class PeakBars;
class WaterfallChart;

/// The pinned baseline beside the open plan and any others: their peaks, their settings, and why the peaks differ.
class ComparePage : public Page {
    Q_OBJECT

public:
    explicit ComparePage(Session& session);

    void addMenuActions(const Menus& menus) override;
    /// Adds plan files and traces. The first becomes the baseline if there is none.
    void addFiles(const QStringList& paths);

protected:
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    QLayout* makeToolRow();
    void pin();
    void addExample();
    void simulateAndAdd(const std::function<std::vector<GivenRun>()>& read);
    void clear();
    void compare();
    void showComparison();
    void showDifferences();

    PeakBars* bars_;
    WaterfallChart* waterfall_;
    FigureTable* table_;
    QComboBox* subject_;
    QLabel* caption_;
    QLabel* explanation_;
    QLabel* caveat_;
    QStackedWidget* stack_;
    QStandardItemModel differences_;
    PlanComparison comparison_;
    std::optional<std::size_t> picked_; ///< the row that is explained; if none, the open plan
    BackgroundJob loading_{this};
};

} // namespace headroom::ui
