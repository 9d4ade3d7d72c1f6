#include "ui/memory/live_model.h"

#include "core/base/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/figure_table.h"
#include "ui/widgets/text.h"

#include <QGuiApplication>
#include <QPainter>

#include <algorithm>
#include <map>

namespace headroom::ui {
namespace {

/// Replaces layer numbers with "*": "model.layers.12.mlp" becomes "model.layers.*.mlp".
QString withoutLayerNumbers(const QString& path) {
    QStringList parts = path.split('.');
    for (QString& part : parts)
        if (!part.isEmpty() && std::all_of(part.cbegin(), part.cend(), [](QChar each) { return each.isDigit(); }))
            part = "*";
    return parts.join('.');
}

/// Compares the numbers in names by value, so that layer 2 comes before layer 10.
bool naturallyBefore(const QString& a, const QString& b) {
    const auto digitsFrom = [](auto from, auto end) {
        return std::find_if(from, end, [](QChar each) { return !each.isDigit(); }) - from;
    };
    const auto differ = std::mismatch(a.begin(), a.end(), b.begin(), b.end());
    const auto digitsOfA = digitsFrom(differ.first, a.end());
    const auto digitsOfB = digitsFrom(differ.second, b.end());
    return digitsOfA != digitsOfB ? digitsOfA < digitsOfB : a < b;
}

QPixmap swatchOf(Category category) {
    const double scale = qApp->devicePixelRatio();
    QPixmap swatch(QSize(11, 11) * scale);
    swatch.setDevicePixelRatio(scale);
    swatch.fill(Qt::transparent);
    QPainter painter(&swatch);
    paintSwatch(painter, {0, 0, 11, 11}, category);
    return swatch;
}

QVariant liveAlignment(int column) {
    return static_cast<int>(Qt::AlignVCenter | (column >= LiveModel::CountColumn ? Qt::AlignRight : Qt::AlignLeft));
}

} // namespace

void LiveModel::setAllocations(const std::vector<LiveAllocation>& allocations) {
    leaves_.clear();
    allBytes_ = {};
    for (const LiveAllocation& live : allocations) {
        // Overheads and the cache are not tensors, and have neither shape nor type.
        const bool isTensor = live.shape.axes() > 0 || live.type != DType::UInt8;
        leaves_.push_back(
            {live.category,
             {toQt(labelOf(live.category)), toQt(live.module),
              toQt(live.tensor) + (live.pinned ? tr(" (pinned)") : QString()),
              isTensor ? toQt(formatShape(live.shape)) : QString(), isTensor ? toQt(nameOf(live.type)) : QString()},
             live.copies,
             live.bytes});
        allBytes_ += live.bytes;
    }
    rebuild();
}

void LiveModel::setGrouped(bool grouped) {
    grouped_ = grouped;
    rebuild();
}

void LiveModel::setFilter(const QString& words) {
    filter_ = words.split(' ', Qt::SkipEmptyParts);
    rebuild();
}

void LiveModel::sort(int column, Qt::SortOrder order) {
    sortColumn_ = column < 0 ? SizeColumn : column;
    sortOrder_ = order;
    rebuild();
}

bool LiveModel::passes(const Node& leaf) const {
    return std::all_of(filter_.begin(), filter_.end(), [&](const QString& word) {
        return std::any_of(leaf.words.begin(), leaf.words.end(),
                           [&](const QString& cell) { return cell.contains(word, Qt::CaseInsensitive); });
    });
}

void LiveModel::rebuild() {
    beginResetModel();
    root_ = {};
    std::map<Category, std::map<decltype(Node::words), std::vector<Node>>> alike;
    for (const Node& leaf : leaves_) {
        if (!passes(leaf))
            continue;
        if (grouped_) {
            auto words = leaf.words;
            words[ModuleColumn] = withoutLayerNumbers(words[ModuleColumn]);
            alike[leaf.category][words].push_back(leaf);
        } else {
            root_.children.push_back(leaf);
        }
    }
    for (auto& [category, kinds] : alike) {
        const QString label = toQt(labelOf(category));
        Node& group = root_.children.emplace_back(Node{category, {label, label}});
        for (auto& [words, leaves] : kinds)
            group.children.push_back(leaves.size() == 1 ? leaves.front()
                                                        : Node{category, words, 0, {}, nullptr, std::move(leaves)});
    }
    finish(root_);
    endResetModel();
}

/// Adds up, sorts and links the subtree.
void LiveModel::finish(Node& node) const {
    for (Node& child : node.children) {
        finish(child);
        node.count += child.count;
        node.bytes += child.bytes;
    }
    const auto before = [this](const Node& a, const Node& b) {
        if (sortColumn_ >= CountColumn)
            return sortColumn_ == SizeColumn ? a.bytes < b.bytes : a.count < b.count;
        return naturallyBefore(a.words[sortColumn_], b.words[sortColumn_]);
    };
    std::stable_sort(node.children.begin(), node.children.end(), [&](const Node& a, const Node& b) {
        return sortOrder_ == Qt::AscendingOrder ? before(a, b) : before(b, a);
    });
    for (Node& child : node.children) {
        child.parent = &node;
        for (Node& grandchild : child.children)
            grandchild.parent = &child; // sorting has moved the child
    }
}

const LiveModel::Node& LiveModel::nodeAt(const QModelIndex& index) const {
    return index.isValid() ? *static_cast<const Node*>(index.constInternalPointer()) : root_;
}

QModelIndex LiveModel::index(int row, int column, const QModelIndex& parent) const {
    return hasIndex(row, column, parent) ? createIndex(row, column, &nodeAt(parent).children[row]) : QModelIndex();
}

QModelIndex LiveModel::parent(const QModelIndex& child) const {
    const Node* above = nodeAt(child).parent;
    if (above == nullptr || above == &root_)
        return {};
    return createIndex(static_cast<int>(above - above->parent->children.data()), 0, above);
}

int LiveModel::rowCount(const QModelIndex& parent) const {
    return parent.column() > 0 ? 0 : static_cast<int>(nodeAt(parent).children.size());
}

QString LiveModel::textOf(const Node& node, int column) {
    if (column == SizeColumn)
        return bytesText(node.bytes);
    if (column == CountColumn)
        return node.count > 1 ? toQt(formatExact(node.count)) : QString();
    return node.words[column];
}

QVariant LiveModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    const Node& node = nodeAt(index);
    const bool isSize = index.column() == SizeColumn;
    const bool namesCategory = node.parent == &root_ && index.column() == (grouped_ ? ModuleColumn : CategoryColumn);
    switch (role) {
    case Qt::DisplayRole:
        return textOf(node, index.column());
    case Qt::ToolTipRole:
        return plainTip(isSize          ? exactBytesText(node.bytes)
                        : namesCategory ? toQt(descriptionOf(node.category))
                                        : textOf(node, index.column()));
    case Qt::DecorationRole:
        return namesCategory ? swatchOf(node.category) : QVariant();
    case Qt::TextAlignmentRole:
        return liveAlignment(index.column());
    case FigureTable::ShareRole:
        return isSize && !allBytes_.isZero() ? ratio(node.bytes, allBytes_) : QVariant();
    case FigureTable::BarColourRole:
        return hatchOf(node.category).style() == Qt::NoBrush ? colourOf(node.category) : hatchOf(node.category).color();
    case FigureTable::CopyRole:
        return index.column() >= CountColumn ? qint64{isSize ? node.bytes.count() : node.count} : QVariant();
    default:
        return {};
    }
}

QVariant LiveModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal)
        return {};
    if (role == Qt::TextAlignmentRole)
        return liveAlignment(section);
    if (role == FigureTable::CopyRole && section == SizeColumn)
        return tr("Bytes");
    if (role != Qt::DisplayRole)
        return {};
    const QStringList headings{tr("Category"), grouped_ ? tr("Category and module") : tr("Module"),
                               tr("Tensor"),   tr("Shape"),
                               tr("Type"),     tr("Count"),
                               tr("Size")};
    return headings.value(section);
}

} // namespace headroom::ui
