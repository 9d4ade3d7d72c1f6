#pragma once

#include <QFrame>

#include <functional>

class QLabel;
class QPushButton;

namespace headroom::ui {

/// A message above the results that does not interrupt. It is hidden until there is one.
class NoticeBar : public QFrame {
    Q_OBJECT
public:
    NoticeBar();
    /// Shows the message, with a button for `action` if one is given.
    void announce(const QString& message, const QString& actionText = {}, std::function<void()> action = {});

private:
    QLabel* message_;
    QPushButton* button_;
    std::function<void()> action_;
};

} // namespace headroom::ui
