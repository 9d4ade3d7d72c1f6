#include "ui/what_if/peak_bars.h"

#include "ui/theme/symbols.h"
#include "ui/theme/theme.h"
#include "ui/widgets/text.h"

#include <qcustomplot.h>

#include <algorithm>

namespace headroom::ui {

PeakBars::PeakBars() {
    setAccessibleName(tr("Peak memory of each plan"));
    plot().axisRect()->setAutoMargins(QCP::msNone);
    plot().yAxis->setVisible(false);
    plot().xAxis->setTickLabelPadding(2);
}

void PeakBars::setRows(std::vector<Row> rows, int selected) {
    rows_ = std::move(rows);
    selected_ = selected;
    QStringList spoken;
    for (const Row& row : rows_)
        spoken << row.name + ": " + bytesText(row.atPeak.total()) + " " + row.note;
    setAccessibleDescription(spoken.join(". "));
    refresh();
}

QRect PeakBars::rowRect(int row) const {
    const int pitch = fontMetrics().height() * (rows_.size() > 6 ? 5 : 7) / 4;
    return {0, row * pitch, width(), pitch};
}

std::vector<LegendEntry> PeakBars::legend() const {
    std::vector<LegendEntry> entries;
    for (const Category category : allCategories) {
        const auto shows = [&](const Row& row) { return row.atPeak[category] > row.atPeak.total() / 200; };
        if (std::any_of(rows_.begin(), rows_.end(), shows))
            entries.push_back(legendEntryOf(category));
    }
    return entries;
}

void PeakBars::build() {
    const int barsEnd = rowRect(static_cast<int>(rows_.size())).top();
    const auto places = flowLegend(QFontMetrics(smallFont()), legend(), width());
    setFixedHeight(barsEnd + fontMetrics().height() + 8 + (places.empty() ? 0 : qRound(places.back().bottom())));
    double need = 0;
    int names = 0;
    for (const Row& row : rows_) {
        need = std::max(need, coordinateOf(row.atPeak.total()));
        names = std::max(names, fontMetrics().horizontalAdvance(row.name));
    }
    // The axis stretches to include a capacity only if the bars stay wide enough to read.
    double extent = need;
    for (const Row& row : rows_)
        if (row.capacity && coordinateOf(*row.capacity) <= 4 * need)
            extent = std::max(extent, coordinateOf(*row.capacity));
    plot().axisRect()->setMargins({std::min(names + 44, width() / 3), 0,
                                   fontMetrics().horizontalAdvance("0000 GiB  +0000 GiB") + 24, height() - barsEnd});
    showBytes(*plot().xAxis, extent * 1.03, width() / 180);
}

void PeakBars::paintUnder(QPainter& painter) {
    if (selected_ <= 0)
        return;
    const QRect box = rowRect(selected_);
    painter.fillRect(box, mix(theme().surface, ink(theme().accent), 0.09));
    painter.fillRect(QRect(0, box.top(), 3, box.height()), ink(theme().accent));
}

void PeakBars::paintRow(QPainter& painter, const Row& row, const QRectF& box) const {
    const QCPAxis& axis = *plot().xAxis;
    const Symbol symbol = symbolOf(row.verdict);
    paintSymbol(painter, {10, box.center().y() - 7, 14, 14}, symbol, ink(colourOf(symbol)));
    const QRectF words(32, box.top(), axis.coordToPixel(0) - 40, box.height());
    painter.setPen(ink(theme().text));
    painter.drawText(words, Qt::AlignVCenter,
                     fontMetrics().elidedText(row.name, Qt::ElideMiddle, qRound(words.width())));
    const double figures = axis.axisRect()->right() + 10;
    painter.drawText(box.adjusted(figures, 0, 0, 0), Qt::AlignVCenter, bytesText(row.atPeak.total()));
    painter.setPen(ink(theme().muted));
    painter.drawText(box.adjusted(0, 0, -8, 0), Qt::AlignVCenter | Qt::AlignRight, row.note);
    const double inset = std::round(box.height() / 5);
    Bytes start;
    for (const Category category : allCategories) {
        const Bytes end = start + row.atPeak[category];
        const QRectF part(QPointF(std::round(axis.coordToPixel(coordinateOf(start))), box.top() + inset),
                          QPointF(std::round(axis.coordToPixel(coordinateOf(end))), box.bottom() - inset));
        painter.fillRect(part, colourOf(category, isStale()));
        painter.fillRect(part, hatchOf(category));
        start = end;
    }
    if (row.capacity && coordinateOf(*row.capacity) <= axis.range().upper)
        painter.fillRect(
            QRectF(std::round(axis.coordToPixel(coordinateOf(*row.capacity))) - 1, box.top() + 2, 2, box.height() - 4),
            ink(theme().bad));
}

void PeakBars::paintOver(QPainter& painter) {
    for (int row = 0; row < std::ssize(rows_); ++row)
        paintRow(painter, rows_[row], rowRect(row));
    painter.setFont(smallFont());
    const std::vector<LegendEntry> entries = legend();
    const auto places = flowLegend(painter.fontMetrics(), entries, width());
    for (std::size_t index = 0; index < entries.size(); ++index)
        paintLegendEntry(painter, places[index].translated(0, height() - places.back().bottom()), entries[index],
                         isStale());
}

void PeakBars::mousePressEvent(QMouseEvent* event) {
    for (int row = 0; row < std::ssize(rows_); ++row)
        if (rowRect(row).contains(event->pos()))
            return emit rowPicked(row);
}

void PeakBars::keyPressEvent(QKeyEvent* event) {
    const int row = selected_ + (event->key() == Qt::Key_Down ? 1 : event->key() == Qt::Key_Up ? -1 : 0);
    if (row == selected_ || row < 0 || row >= std::ssize(rows_))
        return Chart::keyPressEvent(event);
    emit rowPicked(row);
}

} // namespace headroom::ui
