#pragma once

#include "ui/session/background_job.h"

#include <QSet>
#include <QWidget>

class QLabel;
class QLineEdit;
class QPushButton;

namespace headroom::ui {

class FigureTable;
class LiveModel;
class Session;

/// The table of what is live on the selected device at the selected moment.
class LivePanel : public QWidget {
    Q_OBJECT
public:
    explicit LivePanel(Session& session);

    void focusFilter();

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    QLayout* makeHeader();
    void setUpTable();
    void fitColumns();
    void setGrouped(bool grouped);
    void load();
    void showRows(const QModelIndex& parent = {});
    void showTotal();

    Session& session_;
    LiveModel* model_;
    FigureTable* table_;
    QLabel* title_;
    QLabel* total_;
    QLineEdit* filter_;
    QPushButton* backToPeak_;
    QSet<QString> opened_; ///< groups stay open from one moment and prediction to the next
    double wordsShare_ = 0;
    bool namesAreLines_ = false;
    BackgroundJob job_{this};
};

} // namespace headroom::ui
