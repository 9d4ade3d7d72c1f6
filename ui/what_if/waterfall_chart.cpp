#include "ui/what_if/waterfall_chart.h"

#include "core/whatif/explore/comparison_report.h"
#include "ui/theme/theme.h"
#include "ui/widgets/text.h"

#include <qcustomplot.h>

namespace headroom::ui {

WaterfallChart::WaterfallChart() {
    setAccessibleName(tr("Change in the peak, by cause"));
    plot().axisRect()->setAutoMargins(QCP::msNone);
    plot().yAxis->setVisible(false);
    plot().xAxis->setTickLabelPadding(2);
}

void WaterfallChart::setChange(const PeakChange& change) {
    steps_.clear();
    const auto main = change.mainCause();
    Bytes level;
    for (const PeakChange::Part& part : change.parts) {
        if (part.cause == Category::AllocatorCache && steps_.size() > 1)
            steps_.push_back({tr("Memory in use"), {}, {}, level});
        steps_.push_back(
            {toQt(labelOf(part.cause)), part.cause, level, level + part.bytes, main && main->cause == part.cause});
        level += part.bytes;
    }
    if (!steps_.empty())
        steps_.push_back({tr("Peak"), {}, {}, level});
    setAccessibleDescription(toQt(explanationOf(change)));
    refresh();
}

int WaterfallChart::pitch() const {
    const int line = fontMetrics().height();
    return std::min(line * 2, (height() - line - 8) / std::max(static_cast<int>(steps_.size()), 1));
}

void WaterfallChart::build() {
    plot().xAxis->setVisible(!steps_.empty());
    Bytes lowest;
    Bytes highest;
    int labels = 0;
    for (const Step& step : steps_) {
        lowest = std::min(lowest, step.to);
        highest = std::max(highest, step.to);
        labels = std::max(labels, QFontMetrics(scaledFont(font(), 1, QFont::DemiBold)).horizontalAdvance(step.label));
    }
    const double slack = std::max(coordinateOf(highest - lowest), 1.0) / 30;
    plot().axisRect()->setMargins({labels + 16, 0, fontMetrics().horizontalAdvance("+0000 GiB") + 12,
                                   height() - pitch() * static_cast<int>(steps_.size())});
    plot().xAxis->setRange(coordinateOf(lowest) - slack, coordinateOf(highest) + slack);
    showSignedBytes(*plot().xAxis);
    plot().xAxis->ticker()->setTickCount(std::max(2, (width() - labels) / 130));
}

void WaterfallChart::paintOver(QPainter& painter) {
    if (steps_.empty()) {
        painter.setPen(theme().muted);
        return painter.drawText(rect(), Qt::AlignCenter, tr("Nothing differs at the peak."));
    }
    const auto placeOf = [this](Bytes bytes) { return std::round(plot().xAxis->coordToPixel(coordinateOf(bytes))); };
    const double inset = std::round(pitch() / 5.0);
    QRectF row(0, 0, width(), pitch());
    for (const Step& step : steps_) {
        QRectF bar =
            QRectF(QPointF(placeOf(step.from), row.top() + inset), QPointF(placeOf(step.to), row.bottom() - inset))
                .normalized();
        bar.setWidth(std::max(bar.width(), 1.0));
        if (&step != &steps_.back())
            painter.fillRect(QRectF(placeOf(step.to), bar.bottom(), 1, 2 * inset), ink(theme().muted));
        painter.fillRect(bar,
                         step.cause ? colourOf(*step.cause, isStale()) : ink(mix(theme().surface, theme().text, 0.7)));
        if (step.cause)
            painter.fillRect(bar, hatchOf(*step.cause));
        else
            painter.fillRect(QRectF(0, row.top(), row.width(), 1), theme().rule);
        painter.setFont(scaledFont(pitch() < fontMetrics().height() ? smallFont() : font(), 1,
                                   step.isMain || !step.cause ? QFont::DemiBold : QFont::Normal));
        painter.setPen(ink(step.isMain                              ? theme().accent
                           : step.cause == Category::AllocatorCache ? theme().muted
                                                                    : theme().text));
        painter.drawText(row, Qt::AlignVCenter, step.label);
        painter.drawText(row, Qt::AlignVCenter | Qt::AlignRight, toQt(formatChange(step.to - step.from)));
        row.translate(0, pitch());
    }
}

} // namespace headroom::ui
