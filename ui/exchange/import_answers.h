#pragma once

#include "core/configs/importing/import.h"

#include <QObject>

#include <map>

class QFormLayout;
class QWidget;

namespace headroom::ui {

/// What has been typed or chosen, by the question's key.
using ImportAnswers = std::map<std::string, std::string>;

/// Imports with the answers to just those questions that the files raise, so that an answer cannot outlive its
/// question. `asked` gets every question that came up, also when this throws.
PlanDocument importAnswering(ImportRequest request, const ImportAnswers& answers, std::vector<ImportQuestion>& asked);

/// Keeps a row at the end of a form for each of an import's questions: its field, and why it is asked.
class ImportQuestionRows : public QObject {
    Q_OBJECT
public:
    /// `lastField` is the one that Tab leaves for the first question.
    ImportQuestionRows(QFormLayout& form, QWidget& lastField);

    /// The fields of questions that were already shown keep their text and the focus.
    void showQuestions(const std::vector<ImportQuestion>& questions);
    [[nodiscard]] const ImportAnswers& answers() const { return answers_; }

signals:
    void answered();

private:
    void addRowFor(const ImportQuestion& question);
    QWidget* makeField(const ImportQuestion& question);

    QFormLayout* form_;
    std::vector<QWidget*> fields_; ///< `lastField`, then one for each question
    std::vector<ImportQuestion> shown_;
    ImportAnswers answers_;
};

} // namespace headroom::ui
