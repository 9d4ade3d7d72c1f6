#pragma once

#include <QSplitter>

class QPlainTextEdit;
class QStandardItemModel;

namespace headroom {
class PlanDocument;
}

namespace headroom::ui {

class Session;

/// Where each value of an imported plan came from, above what was assumed, adjusted and not modelled.
class OriginsView : public QSplitter {
    Q_OBJECT
public:
    explicit OriginsView(QWidget* parent = nullptr);

    void showPlan(const PlanDocument& document);

private:
    QStandardItemModel* values_;
    QPlainTextEdit* remarks_;
};

/// Shows the open plan's origins in a separate window, which closes with the document.
void showOrigins(const Session& session, QWidget* parent);

} // namespace headroom::ui
