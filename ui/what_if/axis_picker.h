#pragma once

#include "core/whatif/explore/sweep_axis.h"

#include <QWidget>

class QComboBox;
class QLineEdit;

namespace headroom::ui {

/// A setting to sweep and its values. Picking a setting suggests values for it.
class AxisPicker : public QWidget {
    Q_OBJECT

public:
    /// The controls' object names are `name` + "Setting" and `name` + "Values". `noneLabel` adds a choice of no
    /// setting.
    AxisPicker(const QString& name, const QString& accessibleName, QString noneLabel = {});

    /// Offers the document's settings, and keeps the choice if it is still among them.
    void offerSettingsOf(const PlanDocument& document);
    [[nodiscard]] std::optional<AxisRequest> request() const;

signals:
    void changed();

private:
    void suggestValues();

    QComboBox* setting_;
    QLineEdit* values_;
    QString noneLabel_;
    std::optional<PlanDocument> document_;
    std::vector<Setting> settings_;
};

} // namespace headroom::ui
