#pragma once

#include "core/base/json.h"
#include "core/plan/settings.h"

#include <QSlider>

namespace headroom::ui {

class Session;

/// Drags a setting through round values, editing the plan at each. A whole drag is one step of history.
/// It takes no focus, since the text box beside it steps with the keyboard.
class ValueSlider : public QSlider {
    Q_OBJECT

public:
    /// Returns null for a setting that has no slider.
    static ValueSlider* makeFor(Session& session, const Setting& setting);

    void showValue(const Json& value);

protected:
    void wheelEvent(QWheelEvent* event) override;

private:
    ValueSlider(Session& session, const Setting& setting, std::vector<double> stops);

    std::vector<double> stops_;
};

} // namespace headroom::ui
