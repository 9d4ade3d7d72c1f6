#pragma once

#include "core/base/quantities.h"

#include <QTreeView>
#include <optional>

class QStandardItem;
class QStandardItemModel;

namespace headroom::ui {

/// A table or tree of figures. It draws a bar behind any cell with a ShareRole, and copies rows as tab-separated text.
class FigureTable : public QTreeView {
    Q_OBJECT
public:
    enum Role {
        ShareRole = Qt::UserRole, ///< the bar's length, from 0 to 1
        BarColourRole,            ///< the accent colour if absent
        CopyRole,                 ///< what is copied in place of the shown text, such as exact bytes
    };

    explicit FigureTable(QWidget* parent = nullptr);

    /// Shows a model. The first `wordColumns` columns hold text and share the spare width; the rest hold numbers.
    void showModel(QStandardItemModel& model, const QStringList& headings, int wordColumns = 1);

    /// What Copy gives: the headings and the selected rows, or every visible row if none is selected.
    [[nodiscard]] QString copyText() const;
};

QStandardItem* figureCell(const QString& text);
/// A cell for a size, with the exact bytes in its tooltip. With `fullBar`, a bar shows the size as a share of that.
QStandardItem* bytesCell(std::optional<Bytes> bytes, std::optional<Bytes> fullBar = {});

} // namespace headroom::ui
