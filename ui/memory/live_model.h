#pragma once

#include "core/prediction/timeline.h"

#include <QAbstractItemModel>

namespace headroom::ui {

/// What is live at one moment. Grouped, it is a tree: categories, then the tensors that differ only in their layer,
/// then each tensor. It filters and sorts by itself, so that a group's size is always that of the rows beneath it.
class LiveModel : public QAbstractItemModel {
    Q_OBJECT
public:
    enum Column { CategoryColumn, ModuleColumn, TensorColumn, ShapeColumn, TypeColumn, CountColumn, SizeColumn };

    using QAbstractItemModel::QAbstractItemModel;

    void setAllocations(const std::vector<LiveAllocation>& allocations);
    void setGrouped(bool grouped);
    /// Shows only the rows that contain every word of the filter.
    void setFilter(const QString& words);

    [[nodiscard]] Bytes shownBytes() const { return root_.bytes; }
    [[nodiscard]] Bytes allBytes() const { return allBytes_; }

    [[nodiscard]] QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    [[nodiscard]] QModelIndex parent(const QModelIndex& child) const override;
    [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] int columnCount(const QModelIndex& /*parent*/ = {}) const override { return SizeColumn + 1; }
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    void sort(int column, Qt::SortOrder order) override;

private:
    struct Node {
        Category category = Category::Temporaries;
        std::array<QString, TypeColumn + 1> words;
        std::int64_t count = 0;
        Bytes bytes;
        const Node* parent = nullptr;
        std::vector<Node> children;
    };

    void rebuild();
    [[nodiscard]] bool passes(const Node& leaf) const;
    void finish(Node& node) const;
    [[nodiscard]] const Node& nodeAt(const QModelIndex& index) const;
    [[nodiscard]] static QString textOf(const Node& node, int column);

    std::vector<Node> leaves_;
    Node root_;
    Bytes allBytes_;
    QStringList filter_;
    bool grouped_ = true;
    int sortColumn_ = SizeColumn;
    Qt::SortOrder sortOrder_ = Qt::DescendingOrder;
};

} // namespace headroom::ui
