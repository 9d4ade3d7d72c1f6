#pragma once

#include "core/whatif/explore/search.h"
#include "ui/page.h"
#include "ui/session/background_job.h"

class QLabel;
class QProgressBar;
class QPushButton;

namespace headroom::ui {

class CandidateView;

/// Finds settings that make the open plan fit, or the least hardware for it.
class SearchPage : public Page {
    Q_OBJECT

public:
    explicit SearchPage(Session& session);

    [[nodiscard]] bool needsPlan() const override { return true; }
    void addMenuActions(const Menus& menus) override;

private:
    QLayout* makeToolRow();
    QLayout* makeLocks();
    void start(bool forHardware);
    void stop();
    void editTerms();
    void showResult();
    void showState();

    CandidateView* view_;
    QLabel* answer_;
    QLabel* note_;
    QProgressBar* progress_;
    QPushButton* stop_;
    Locks locks_;
    bool isForHardware_ = false;
    bool isWhole_ = false; ///< the search ran to its end
    std::optional<PlanDocument> searched_;
    SearchResult result_;
    BackgroundJob job_{this};
};

} // namespace headroom::ui
