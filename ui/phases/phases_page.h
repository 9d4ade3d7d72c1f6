#pragma once

#include "ui/page.h"

class QStandardItemModel;

namespace headroom::ui {

class FigureTable;

/// A table of the peak in each phase: tensor, allocated, reserved and total memory for GPUs, and the total for hosts.
class PhasesPage : public Page {
    Q_OBJECT
public:
    explicit PhasesPage(Session& session);

private:
    void showPrediction();

    QStandardItemModel* model_;
    FigureTable* table_;
};

} // namespace headroom::ui
