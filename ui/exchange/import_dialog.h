#pragma once

#include "core/configs/importing/import.h"
#include "ui/session/background_job.h"

#include <QDialog>
#include <QTimer>

class QCheckBox;
class QFormLayout;
class QLabel;
class QLineEdit;
class QPlainTextEdit;

namespace headroom::ui {

class ImportQuestionRows;
class OriginsView;

/// Gathers files, pasted text, a model and GPUs, and shows the plan that they make as it is typed.
class ImportDialog : public QDialog {
    Q_OBJECT
public:
    enum class Destination : std::uint8_t { NewPlan, OpenPlan };
    /// Takes the result. If it returns false, the dialog stays open with all that was typed.
    using Receiver = std::function<bool(const PlanDocument&, Destination)>;

    /// A new plan keeps only the hardware of `open`. If the user applies the import to `open`, it fills in all else
    /// too.
    ImportDialog(PlanDocument open, std::vector<std::filesystem::path> files, Receiver receiver, QWidget* parent);

    void accept() override;
    [[nodiscard]] const std::vector<std::filesystem::path>& files() const { return files_; }

private:
    struct Attempt {
        std::optional<PlanDocument> document;
        MissingInput::Needs needs;
        std::vector<ImportQuestion> asked; ///< also those that have been answered
        std::string refusal;
    };

    QFormLayout* makeForm();
    void addFiles();
    void attempt(bool mayDownload);
    void showAttempt(const Attempt& result);
    void showStatus(const QString& text, bool isBad);

    PlanDocument open_;
    Receiver receiver_;
    std::vector<std::filesystem::path> files_;
    std::optional<PlanDocument> document_;
    /// The hub's answers by address, so that typing on does not ask again.
    struct Downloads;
    std::shared_ptr<Downloads> downloads_;

    QLineEdit* fileNames_;
    QPlainTextEdit* pasted_;
    QLineEdit* model_;
    QLineEdit* gpus_;
    QCheckBox* applies_;
    QPushButton* download_;
    QPushButton* import_ = nullptr;
    ImportQuestionRows* questions_ = nullptr;
    QLabel* status_;
    OriginsView* origins_;
    QTimer pause_;
    BackgroundJob job_;
};

} // namespace headroom::ui
