#include "ui/own_run/snapshot_tables.h"

#include "core/base/format.h"
#include "core/evidence/snapshots/snapshot_report.h"
#include "ui/theme/theme.h"
#include "ui/widgets/text.h"

#include <QHeaderView>
#include <QPainter>
#include <QStyledItemDelegate>

#include <algorithm>

namespace headroom::ui {
namespace {

constexpr std::size_t mostSnapshotRows = 500;
constexpr std::size_t mostStepRows = 3000;
constexpr std::size_t mostFramesShown = 100;
constexpr int blockMapColumn = 1;

class BlockMapDelegate : public QStyledItemDelegate {
public:
    BlockMapDelegate(const std::vector<own_run::RecordedSegment>& segments, QObject* parent)
        : QStyledItemDelegate(parent), segments_(segments) {}

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QStyledItemDelegate::paint(painter, option, index);
        if (index.row() >= std::ssize(segments_))
            return;
        const own_run::RecordedSegment& segment = segments_[index.row()];
        const QRectF bar = option.rect.adjusted(4, 5, -4, -5);
        painter->fillRect(bar, mix(theme().surface, theme().text, 0.12));
        for (const own_run::RecordedBlock& block : segment.blocks) {
            const double width = bar.width() * ratio(block.size, segment.size);
            const double left = bar.left() + bar.width() * ratio(Bytes(block.address - segment.address), segment.size);
            // Wide blocks leave a pixel's gap to the next one, and every block is at least a pixel wide.
            painter->fillRect(QRectF(left, bar.top(), width > 6 ? width - 1 : std::max(width, 1.0), bar.height()),
                              mix(theme().surface, theme().accent, 0.8));
        }
    }

private:
    const std::vector<own_run::RecordedSegment>& segments_;
};

QStandardItem* stackCell(const own_run::Snapshot& snapshot, const own_run::RecordedAllocation& allocation) {
    auto* cell = new QStandardItem(toQt(snapshot.originOf(allocation)));
    std::vector<own_run::StackFrame> frames = snapshot.stacks->frames(allocation.block.stack);
    frames.resize(std::min(frames.size(), mostFramesShown));
    for (const own_run::StackFrame& frame : frames) {
        auto* child = new QStandardItem(toQt(frame.brief()));
        child->setToolTip(plainTip(toQt(frame.line > 0 ? frame.file : frame.function)));
        cell->appendRow(child);
    }
    return cell;
}

} // namespace

StepTable::StepTable() {
    setObjectName("snapshotSteps");
    setAccessibleName(tr("Peaks by step"));
    setRootIsDecorated(false);
    showModel(rows_, {tr("Peak of"), tr("Requested"), tr("Reserved"), tr("Plan: allocated"), tr("Difference"),
                      tr("Plan: reserved")});
    connect(selectionModel(), &QItemSelectionModel::currentRowChanged, this, [this](const QModelIndex& row) {
        if (row.isValid() && row.row() < std::ssize(steps_))
            emit peakPicked(steps_[row.row()].peakMoment);
    });
}

void StepTable::setRows(std::vector<own_run::StepRow> rows) {
    steps_.clear();
    rows_.setRowCount(0);
    steps_ = std::move(rows);
    steps_.resize(std::min(steps_.size(), mostStepRows));
    for (const own_run::StepRow& row : steps_)
        rows_.appendRow({new QStandardItem(toQt(row.label)), bytesCell(row.recorded.requested),
                         bytesCell(row.recorded.reserved),
                         bytesCell(row.predicted ? std::optional(row.predicted->allocated) : std::nullopt),
                         figureCell(row.difference() ? toQt(own_run::formatDifference(*row.difference())) : QString()),
                         bytesCell(row.predicted ? std::optional(row.predicted->reserved) : std::nullopt)});
    for (const int column : {3, 4, 5})
        setColumnHidden(column, steps_.empty() || !steps_.front().predicted);
}

AllocationTable::AllocationTable() {
    setObjectName("snapshotAllocations");
    setAccessibleName(tr("Largest live allocations"));
    showModel(rows_, {tr("Allocated by"), tr("Size")});
}

void AllocationTable::setRows(const own_run::DeviceHistory& history, const own_run::Snapshot& snapshot, Moment moment) {
    rows_.setRowCount(0);
    const std::vector<own_run::RecordedAllocation> live = history.liveAt(moment);
    Bytes rest;
    for (std::size_t index = 0; index < live.size(); ++index) {
        const own_run::RecordedBlock& block = live[index].block;
        if (index < mostSnapshotRows)
            rows_.appendRow(
                {stackCell(snapshot, live[index]), bytesCell(block.requested, live.front().block.requested)});
        else
            rest += block.requested;
    }
    if (live.size() > mostSnapshotRows)
        rows_.appendRow(
            {new QStandardItem(tr("%L1 smaller ones").arg(live.size() - mostSnapshotRows)), bytesCell(rest)});
}

SegmentTable::SegmentTable() {
    setObjectName("snapshotSegments");
    setAccessibleName(tr("Segments and their gaps"));
    setRootIsDecorated(false);
    showModel(rows_, {tr("Address"), tr("Blocks in use, and gaps"), tr("Size"), tr("Free"), tr("Largest gap")}, 2);
    header()->setSectionResizeMode(0, QHeaderView::ResizeToContents);
    setItemDelegateForColumn(blockMapColumn, new BlockMapDelegate(segments_, this));
}

void SegmentTable::setRows(std::vector<own_run::RecordedSegment> segments) {
    rows_.setRowCount(0);
    std::vector<std::pair<own_run::Gaps, own_run::RecordedSegment*>> order;
    order.reserve(segments.size());
    for (own_run::RecordedSegment& segment : segments)
        order.emplace_back(own_run::gapsIn(segment), &segment);
    std::stable_sort(order.begin(), order.end(),
                     [](const auto& a, const auto& b) { return a.first.total > b.first.total; });

    segments_.clear();
    Bytes restSize;
    Bytes restFree;
    for (const auto& [gaps, segment] : order) {
        if (segments_.size() == mostSnapshotRows) {
            restSize += segment->size;
            restFree += gaps.total;
            continue;
        }
        auto* map = new QStandardItem;
        const QString counts = tr("Blocks in use: %1. Gaps: %2.").arg(segment->blocks.size()).arg(gaps.count);
        for (const int role : {int{Qt::ToolTipRole}, int{Qt::AccessibleTextRole}, int{CopyRole}})
            map->setData(counts, role);
        rows_.appendRow({new QStandardItem("0x" + QString::number(segment->address, 16)), map, bytesCell(segment->size),
                         bytesCell(gaps.total), bytesCell(gaps.largest)});
        segments_.push_back(std::move(*segment));
    }
    if (order.size() > mostSnapshotRows)
        rows_.appendRow({new QStandardItem(tr("%L1 fuller ones").arg(order.size() - mostSnapshotRows)),
                         new QStandardItem, bytesCell(restSize), bytesCell(restFree)});
}

} // namespace headroom::ui
