#pragma once

#include "core/whatif/explore/comparison.h"
#include "ui/charts/chart.h"

namespace headroom::ui {

/// The change in a peak, cause by cause: each bar starts where the one above ends.
class WaterfallChart : public Chart {
    Q_OBJECT

public:
    struct Step {
        QString label;
        std::optional<Category> cause; ///< none for a bar that totals the steps above it
        Bytes from;
        Bytes to;
        bool isMain = false;
    };

    WaterfallChart();

    void setChange(const PeakChange& change);
    [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
    [[nodiscard]] QSize minimumSizeHint() const override { return {300, 140}; }

protected:
    void build() override;
    void paintOver(QPainter& painter) override;

private:
    [[nodiscard]] int pitch() const;

    std::vector<Step> steps_;
};

} // namespace headroom::ui
