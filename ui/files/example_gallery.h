#pragma once

#include <QDialog>

class QTreeWidget;

namespace headroom::ui {

/// The built-in plans, each with a line on what to look at.
class ExampleGallery : public QDialog {
    Q_OBJECT
public:
    explicit ExampleGallery(QWidget* parent);
    /// The resource path of the selected example.
    [[nodiscard]] std::string chosen() const;

private:
    QTreeWidget* list_;
};

} // namespace headroom::ui
