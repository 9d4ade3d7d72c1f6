#pragma once

#include "core/base/category.h"

#include <QBrush>
#include <QColor>

class QPainter;
class QRectF;

namespace headroom::ui {

enum class ThemeChoice : std::uint8_t { System, Light, Dark };

struct Theme {
    bool dark = false;
    QColor panel;   ///< behind the settings and menus
    QColor surface; ///< behind charts, tables and fields
    QColor text;
    QColor muted;
    QColor border; ///< of fields and buttons
    QColor rule;   ///< grid lines and separators
    QColor accent;
    QColor good;
    QColor caution;
    QColor bad;
};

/// The current colours. Read them each time you paint: widgets get a palette change event when the theme changes.
/// To colour a label, set its foreground role: PlaceholderText gives `muted` and BrightText gives `bad`.
const Theme& theme();

/// Sets the application's style and palette.
void applyTheme(ThemeChoice choice);

/// Blends two colours: a `share` of 0 gives `base`, and 1 gives `over`.
QColor mix(const QColor& base, const QColor& over, double share);

/// The colour with its hue taken out, for figures that are out of date.
QColor greyed(const QColor& colour);

/// One colour for each category, the same in every view.
QColor colourOf(Category category, bool stale = false);

/// Hatching for the categories that hold no data, such as padding. Qt::NoBrush for the others.
QBrush hatchOf(Category category);

void paintSwatch(QPainter& painter, const QRectF& box, Category category, bool stale = false);

} // namespace headroom::ui
