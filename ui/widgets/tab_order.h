#pragma once

class QWidget;

namespace headroom::ui {

/// Makes Tab visit the widget's controls in the order they are laid out, not the order they were made.
void tabInLayoutOrder(QWidget& root);

/// Focuses the first visible, enabled control in the widget. Does nothing if there is none.
void focusFirstControl(QWidget& root);

} // namespace headroom::ui
