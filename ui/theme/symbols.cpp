#include "ui/theme/symbols.h"

#include "ui/theme/theme.h"

#include <QIconEngine>
#include <QPainter>

namespace headroom::ui {
namespace {

constexpr double symbolGrid = 16;

void strokeThrough(QPainter& painter, std::initializer_list<QPointF> points) {
    painter.drawPolyline(points.begin(), static_cast<int>(points.size()));
}

void paintBadge(QPainter& painter, Symbol symbol) {
    if (symbol == Symbol::Caution)
        painter.drawPolygon(QPolygonF({{8, 1.8}, {14.8, 13.8}, {1.2, 13.8}}));
    else if (symbol == Symbol::Bad)
        painter.drawPolygon(QPolygonF(
            {{5.3, 1.4}, {10.7, 1.4}, {14.6, 5.3}, {14.6, 10.7}, {10.7, 14.6}, {5.3, 14.6}, {1.4, 10.7}, {1.4, 5.3}}));
    else if (symbol == Symbol::Unchecked)
        painter.drawRoundedRect(QRectF(1.8, 1.8, 12.4, 12.4), 2.5, 2.5);
    else
        painter.drawEllipse(QPointF(8, 8), 6.7, 6.7);
}

void paintStrokes(QPainter& painter, Symbol symbol) {
    switch (symbol) {
    case Symbol::Good:
    case Symbol::Check:
        return strokeThrough(painter, {{4.7, 8.3}, {7, 10.6}, {11.3, 5.7}});
    case Symbol::Caution:
        painter.drawPoint(QPointF(8, 12));
        return strokeThrough(painter, {{8, 5.8}, {8, 9.3}});
    case Symbol::Unchecked:
        painter.drawPoint(QPointF(8, 11.9));
        painter.drawArc(QRectF(5.8, 3.7, 4.4, 4.4), 170 * 16, -260 * 16);
        return strokeThrough(painter, {{8, 8.1}, {8, 9.2}});
    case Symbol::Note:
        painter.drawPoint(QPointF(8, 4.7));
        return strokeThrough(painter, {{8, 7.5}, {8, 11.5}});
    case Symbol::Bad:
    case Symbol::Close:
        strokeThrough(painter, {{5.2, 5.2}, {10.8, 10.8}});
        return strokeThrough(painter, {{5.2, 10.8}, {10.8, 5.2}});
    case Symbol::ChevronDown:
        return strokeThrough(painter, {{4.5, 6.5}, {8, 10}, {11.5, 6.5}});
    case Symbol::ChevronRight:
        return strokeThrough(painter, {{6.5, 4.5}, {10, 8}, {6.5, 11.5}});
    case Symbol::Plus:
        strokeThrough(painter, {{8, 4.5}, {8, 11.5}});
        [[fallthrough]];
    case Symbol::Unknown:
    case Symbol::Minus:
        return strokeThrough(painter, {{4.5, 8}, {11.5, 8}});
    case Symbol::Folder:
        return strokeThrough(painter, {{2, 3.5}, {6, 3.5}, {7.5, 5.5}, {14, 5.5}, {14, 13}, {2, 13}, {2, 3.5}});
    case Symbol::Search:
        painter.drawEllipse(QPointF(7, 7), 4, 4);
        return strokeThrough(painter, {{10, 10}, {13, 13}});
    }
}

class SymbolIconEngine : public QIconEngine {
public:
    explicit SymbolIconEngine(Symbol symbol) : symbol_(symbol) {}

    [[nodiscard]] QIconEngine* clone() const override { return new SymbolIconEngine(symbol_); }

    void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State) override {
        paintSymbol(*painter, rect, symbol_, mode == QIcon::Disabled ? greyed(colourOf(symbol_)) : QColor());
    }

    QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
        QPixmap pixmap(size);
        pixmap.fill(Qt::transparent);
        QPainter painter(&pixmap);
        paint(&painter, pixmap.rect(), mode, state);
        return pixmap;
    }

private:
    Symbol symbol_;
};

} // namespace

Symbol symbolOf(std::optional<Verdict> verdict) {
    if (!verdict)
        return Symbol::Unknown;
    return *verdict == Verdict::Fits ? Symbol::Good : *verdict == Verdict::Tight ? Symbol::Caution : Symbol::Bad;
}

Symbol symbolOf(Verdict verdict, bool hasUnchecked) {
    return verdict == Verdict::Fits && hasUnchecked ? Symbol::Unchecked : symbolOf(verdict);
}

Symbol symbolOf(Severity severity) {
    return severity == Severity::Note ? Symbol::Note : severity == Severity::Warning ? Symbol::Caution : Symbol::Bad;
}

QColor colourOf(Symbol symbol) {
    switch (symbol) {
    case Symbol::Good:
        return theme().good;
    case Symbol::Caution:
        return theme().caution;
    case Symbol::Bad:
        return theme().bad;
    case Symbol::Note:
    case Symbol::Unchecked:
        return theme().accent;
    default:
        return theme().muted;
    }
}

void paintSymbol(QPainter& painter, const QRectF& box, Symbol symbol, const QColor& colour) {
    const double side = std::min(box.width(), box.height());
    QPen pen(colour.isValid() ? colour : colourOf(symbol), 1.5, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin);
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.translate(box.center() - QPointF(side, side) / 2);
    painter.scale(side / symbolGrid, side / symbolGrid);
    if (symbol <= Symbol::Unknown) {
        painter.setPen(pen);
        painter.setBrush(pen.color());
        paintBadge(painter, symbol);
        pen.setColor(theme().surface);
        pen.setWidthF(1.7);
    }
    painter.setPen(pen);
    painter.setBrush(Qt::NoBrush);
    paintStrokes(painter, symbol);
    painter.restore();
}

QIcon iconOf(Symbol symbol) {
    return QIcon(new SymbolIconEngine(symbol));
}

} // namespace headroom::ui
