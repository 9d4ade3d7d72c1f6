#pragma once

#include "core/evidence/logs/log_report.h"
#include "ui/session/background_job.h"

#include <QWidget>

#include <filesystem>

class QPlainTextEdit;
class QPushButton;
class QScrollArea;

namespace headroom::ui {

class Session;

/// A box to paste an error into, and what Headroom makes of it.
class LogView : public QWidget {
    Q_OBJECT
public:
    explicit LogView(Session& session);

    void setText(const QString& text);
    [[nodiscard]] static bool mentionsMemory(const std::filesystem::path& file);
    void openFile(const std::filesystem::path& file);
    /// The Use This Hardware button, which the page places in its own row of controls.
    [[nodiscard]] QWidget* controls() const;

private:
    void explain();
    void showReport(const own_run::LogReport& report);
    void showParagraphs(const std::vector<own_run::LogParagraph>& paragraphs);

    Session& session_;
    own_run::RunLog log_;
    QPlainTextEdit* editor_;
    QScrollArea* answer_;
    QPushButton* useHardware_;
    BackgroundJob job_{this};
};

} // namespace headroom::ui
