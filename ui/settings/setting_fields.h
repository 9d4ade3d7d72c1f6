#pragma once

#include "core/plan/settings.h"
#include "ui/settings/field.h"

namespace headroom::ui {

/// The field for one of applicableSettings().
class SettingField : public Field {
    Q_OBJECT
public:
    static SettingField* make(Session& session, const Setting& setting);

    [[nodiscard]] const Setting& setting() const { return setting_; }
    /// Takes new choices, help and default for the same key and type.
    void setSetting(const Setting& setting);

protected:
    SettingField(Session& session, Setting setting);

    /// Places the control beside its label, or beneath it. A `companion`, such as a slider, goes next to the control.
    void arrange(QWidget* control, bool beneath = false, QWidget* companion = nullptr);
    /// The value in the plan, or the default if the plan has none.
    [[nodiscard]] Json effectiveValue() const;
    void choose(const Json& value);

private:
    Setting setting_;
    QLabel* label_;
};

} // namespace headroom::ui
