#pragma once

#include "core/base/category.h"

#include <QPen>
#include <QRectF>
#include <QString>

#include <optional>
#include <vector>

class QFontMetrics;
class QPainter;

namespace headroom::ui {

/// One item of a legend: a category's colour if `category` is set, and otherwise a short piece of `line`.
struct LegendEntry {
    QString label;
    std::optional<Category> category;
    QPen line = Qt::NoPen;
    QString value;
};

LegendEntry legendEntryOf(Category category, const QString& value = {});

int legendWidth(const QFontMetrics& metrics, const LegendEntry& entry);
void paintLegendEntry(QPainter& painter, const QRectF& row, const LegendEntry& entry, bool stale);

/// Lays the entries out left to right, wrapping at `width`. Returns the rectangle of each.
std::vector<QRectF> flowLegend(const QFontMetrics& metrics, const std::vector<LegendEntry>& entries, int width);

} // namespace headroom::ui
