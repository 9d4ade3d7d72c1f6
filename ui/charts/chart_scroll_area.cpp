#include "ui/charts/chart_scroll_area.h"

#include "ui/charts/chart.h"

#include <qcustomplot.h>

namespace headroom::ui {
namespace {

QMargins axisMarginsOf(const Chart& chart) {
    return chart.plot().axisRect()->margins();
}

/// Keeps the axes in view: redraws the chart's top and bottom margins over the edges of the scrolling viewport.
class PinnedAxes : public QWidget {
public:
    PinnedAxes(Chart& chart, QWidget* viewport) : QWidget(viewport), chart_(chart) {
        setAttribute(Qt::WA_TransparentForMouseEvents);
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        if (chart_.height() <= height())
            return;
        const QMargins margins = axisMarginsOf(chart_);
        QPainter painter(this);
        const auto repeat = [&](int from, int to, int rows) {
            if (rows > 0)
                painter.drawPixmap(0, to, chart_.grab({0, from, chart_.width(), rows}));
        };
        repeat(0, 0, margins.top());
        repeat(chart_.height() - margins.bottom(), height() - margins.bottom(), margins.bottom());
    }

private:
    Chart& chart_;
};

} // namespace

ChartScrollArea::ChartScrollArea(Chart* chart) : chart_(chart) {
    setWidget(chart);
    setWidgetResizable(true);
    setFrameShape(QFrame::NoFrame);
    setBackgroundRole(QPalette::Base);
    setFocusPolicy(Qt::NoFocus);
    axes_ = new PinnedAxes(*chart, viewport());
}

void ChartScrollArea::reveal(const QRect& part) {
    const QMargins margins = axisMarginsOf(*chart_);
    ensureVisible(0, part.bottom() + margins.bottom(), 0, 0);
    ensureVisible(0, part.top() - margins.top(), 0, 0);
}

void ChartScrollArea::resizeEvent(QResizeEvent* event) {
    QScrollArea::resizeEvent(event);
    axes_->setGeometry(viewport()->rect());
}

} // namespace headroom::ui
