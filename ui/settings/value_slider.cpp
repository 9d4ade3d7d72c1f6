#include "ui/settings/value_slider.h"

#include "ui/session/session.h"
#include "ui/widgets/text.h"

#include <QWheelEvent>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace headroom::ui {
namespace {

/// Powers of two, and the values half-way between them.
std::vector<double> doublingStops(int first, int last) {
    std::vector<double> stops;
    for (int power = first; power <= last; power *= 2) {
        stops.push_back(power);
        if (power > 1 && power < last)
            stops.push_back(1.5 * power);
    }
    return stops;
}

} // namespace

ValueSlider* ValueSlider::makeFor(Session& session, const Setting& setting) {
    std::vector<double> stops;
    if (setting.key == "training.micro_batch")
        stops = doublingStops(1, 256);
    else if (setting.key == "training.sequence_length")
        stops = doublingStops(128, 131072);
    else if (setting.type == SettingType::Number && setting.key.ends_with("_frac"))
        for (int tenth = 0; tenth <= 10; ++tenth)
            stops.push_back(tenth / 10.0);
    return stops.empty() ? nullptr : new ValueSlider(session, setting, std::move(stops));
}

ValueSlider::ValueSlider(Session& session, const Setting& setting, std::vector<double> stops)
    : QSlider(Qt::Horizontal), stops_(std::move(stops)) {
    setObjectName(toQt(setting.key) + ".slider");
    setAccessibleName(tr("%1 slider").arg(toQt(setting.label)));
    setFocusPolicy(Qt::NoFocus);
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    setRange(0, static_cast<int>(stops_.size()) - 1);
    setPageStep(1);
    connect(this, &QSlider::valueChanged, this, [this, &session, setting](int stop) {
        const Json value = setting.type == SettingType::Integer ? Json(std::lround(stops_[stop])) : Json(stops_[stop]);
        session.edit(session.document().with(setting.key, value), tr("Change %1").arg(toQt(setting.label)),
                     objectName());
    });
    connect(this, &QSlider::sliderReleased, &session, &Session::endTyping);
}

void ValueSlider::showValue(const Json& value) {
    if (!value.is_number() || isSliderDown())
        return;
    const QSignalBlocker quiet(this);
    setValue(static_cast<int>(std::lower_bound(stops_.begin(), stops_.end(), value.get<double>()) - stops_.begin()));
}

/// Ignores the wheel, so that it scrolls the panel instead of changing the value.
void ValueSlider::wheelEvent(QWheelEvent* event) {
    event->ignore();
}

} // namespace headroom::ui
