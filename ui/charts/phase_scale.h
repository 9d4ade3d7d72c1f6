#pragma once

#include "core/prediction/timeline.h"

#include <optional>

namespace headroom::ui {

/// Lays a run out from 0 to 1. Moments are evenly spaced within a phase, but every phase gets room for its label:
/// an optimizer step of three allocations matters as much as a backward pass of thirty thousand.
class PhaseScale {
public:
    struct Band {
        PhaseSpan span;
        double left = 0;
        double right = 0;
    };

    PhaseScale() = default;
    explicit PhaseScale(const std::vector<PhaseSpan>& spans);

    /// The part of the x axis that each phase gets. A phase in which nothing happens gets none.
    [[nodiscard]] const std::vector<Band>& bands() const { return bands_; }

    /// These four need at least one band, and treat values outside the run as its start or end. A moment covers the
    /// axis from its own position to the next moment's.
    [[nodiscard]] const Band& bandOf(Moment moment) const;
    [[nodiscard]] double positionOf(Moment moment) const;
    [[nodiscard]] double middleOf(Moment moment) const { return (positionOf(moment) + positionOf(moment + 1)) / 2; }
    [[nodiscard]] Moment momentAt(double position) const;

    /// Convert a moment to its progress through its phase, from 0 to 1, and a progress to a position. This is how runs
    /// of different lengths are lined up.
    [[nodiscard]] double progressOf(Moment moment) const;
    [[nodiscard]] std::optional<double> positionOf(Phase phase, double progress) const;

private:
    [[nodiscard]] Moment lengthOf(Phase phase) const;

    std::vector<Band> bands_;
};

} // namespace headroom::ui
