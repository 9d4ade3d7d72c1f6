#pragma once

#include "core/evidence/snapshots/line_up.h"
#include "ui/widgets/figure_table.h"

#include <QStandardItemModel>

namespace headroom::ui {

/// The peak of each phase of each step, beside the plan's.
class StepTable : public FigureTable {
    Q_OBJECT
public:
    StepTable();
    void setRows(std::vector<own_run::StepRow> rows);

signals:
    void peakPicked(headroom::Moment moment);

private:
    QStandardItemModel rows_;
    std::vector<own_run::StepRow> steps_;
};

/// The largest live allocations. Expanding one shows the stack trace that made it.
class AllocationTable : public FigureTable {
public:
    AllocationTable();
    void setRows(const own_run::DeviceHistory& history, const own_run::Snapshot& snapshot, Moment moment);

private:
    QStandardItemModel rows_;
};

/// Segments, the emptiest first, each drawn with its blocks and gaps.
class SegmentTable : public FigureTable {
public:
    SegmentTable();
    void setRows(std::vector<own_run::RecordedSegment> segments);

private:
    QStandardItemModel rows_;
    std::vector<own_run::RecordedSegment> segments_;
};

} // namespace headroom::ui
