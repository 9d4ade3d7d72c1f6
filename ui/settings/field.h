#pragma once

#include <QWidget>

#include <map>

class QLabel;
class QVBoxLayout;

namespace headroom::ui {

class Session;

/// One row of the settings: controls that edit keys of the plan, and an error message below them.
class Field : public QWidget {
    Q_OBJECT
public:
    explicit Field(Session& session);

    /// Updates the controls from the plan. One whose text already means that value is left alone, so typing is not
    /// disturbed.
    virtual void showDocument() = 0;

    /// The controls, by the plan key that each edits. That key is also the control's object name.
    [[nodiscard]] const std::map<std::string, QWidget*>& controls() const { return controls_; }

    /// Marks one control and shows the cause; null clears the mark.
    void showFault(QWidget* control, const QString& cause = {});

protected:
    [[nodiscard]] Session& session() const { return session_; }
    /// Adds a layout above the error message.
    void addContent(QLayout* content);
    void addControl(const std::string& key, QWidget* control, const QString& accessibleName);
    void removeControl(QWidget* control);

    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    Session& session_;
    QVBoxLayout* layout_;
    QLabel* cause_;
    std::map<std::string, QWidget*> controls_;
};

} // namespace headroom::ui
