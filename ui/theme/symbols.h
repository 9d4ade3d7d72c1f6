#pragma once

#include "core/prediction/prediction.h"

#include <QColor>
#include <QIcon>

class QPainter;

namespace headroom::ui {

/// Status symbols differ in outline as well as colour. All are drawn, so they are sharp at any scale.
enum class Symbol : std::uint8_t {
    Good,
    Caution,
    Bad,
    Note,
    Unchecked, ///< it fits as far as could be checked
    Unknown,
    ChevronDown,
    ChevronRight,
    Check,
    Plus,
    Minus,
    Close,
    Folder,
    Search,
};

Symbol symbolOf(std::optional<Verdict> verdict);
/// For a whole plan, whose "fits" may rest on something that was not checked.
Symbol symbolOf(Verdict verdict, bool hasUnchecked);
Symbol symbolOf(Severity severity);
QColor colourOf(Symbol symbol);

/// Draws the symbol in `colour`, or in its usual colour if none is given.
void paintSymbol(QPainter& painter, const QRectF& box, Symbol symbol, const QColor& colour = {});

/// An icon that changes colour with the theme.
QIcon iconOf(Symbol symbol);

} // namespace headroom::ui
