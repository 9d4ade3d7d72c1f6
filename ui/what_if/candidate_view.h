#pragma once

#include "core/whatif/explore/search.h"

#include <QStandardItemModel>
#include <QWidget>

class QCheckBox;
class QLabel;
class QPushButton;

namespace headroom::ui {

class FigureTable;
class LineChart;

/// A search's plans: the short list, all of them by headroom and speed, and the picked one in words.
class CandidateView : public QWidget {
    Q_OBJECT

public:
    struct Entry {
        QString title;
        Candidate candidate;
    };

    CandidateView();

    /// Prices, if there are any, get a column.
    void setEntries(std::vector<Entry> entries, const Prices& prices);
    [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

signals:
    void loadRequested(const headroom::PlanDocument& document);

private:
    void fillTable();
    void fillPlot();
    void pick(std::optional<std::size_t> entry);

    FigureTable* table_;
    LineChart* plot_;
    QCheckBox* showsAll_;
    QLabel* title_;
    QLabel* detail_;
    QPushButton* load_;
    QStandardItemModel model_;
    std::vector<Entry> entries_;
    Prices prices_;
    std::vector<std::size_t> entryOfRow_;
    std::vector<std::vector<std::size_t>> entriesOfSeries_;
    std::optional<std::size_t> picked_;
};

} // namespace headroom::ui
