#include "ui/exchange/import_answers.h"

#include "core/plan/settings.h"
#include "ui/widgets/text.h"

#include <QComboBox>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom::ui {
namespace {

QString labelOfQuestion(const std::string& key) {
    if (key == trainerQuestion || key == methodQuestion)
        return key == trainerQuestion ? QObject::tr("Trainer") : QObject::tr("Method");
    for (const Setting& setting : applicableSettings(PlanDocument(Json::object()).with(keys::lora, true)))
        if (setting.key == key)
            return toQt(setting.label);
    return toQt(key);
}

QString labelOfAnswer(const std::string& answer) {
    const std::map<std::string, QString> labels{{"transformers", QObject::tr("transformers' Trainer")},
                                                {"trl", QObject::tr("TRL")},
                                                {"sft", QObject::tr("Supervised")},
                                                {"dpo", QObject::tr("DPO")}};
    return labels.contains(answer) ? labels.at(answer) : toQt(answer);
}

} // namespace

PlanDocument importAnswering(ImportRequest request, const ImportAnswers& answers, std::vector<ImportQuestion>& asked) {
    for (;;) { // an answer may raise a further question
        try {
            return importPlan(request);
        } catch (const MissingInput& missing) {
            const std::size_t answered = request.settings.size();
            for (const ImportQuestion& question : missing.needs().questions) {
                if (std::ranges::count(asked, question.key, &ImportQuestion::key) > 0)
                    continue;
                asked.push_back(question);
                if (const auto answer = answers.find(question.key); answer != answers.end() && !answer->second.empty())
                    request.settings.push_back({question.key, answer->second, "your answer"});
            }
            if (request.settings.size() == answered)
                throw;
        }
    }
}

ImportQuestionRows::ImportQuestionRows(QFormLayout& form, QWidget& lastField)
    : QObject(&form), form_(&form), fields_{&lastField} {}

void ImportQuestionRows::showQuestions(const std::vector<ImportQuestion>& questions) {
    const auto kept = std::ranges::mismatch(shown_, questions).in1 - shown_.begin();
    for (; std::ssize(fields_) > kept + 1; fields_.pop_back())
        form_->removeRow(form_->rowCount() - 1);
    std::for_each(questions.begin() + kept, questions.end(), [this](const ImportQuestion& each) { addRowFor(each); });
    shown_ = questions;
}

void ImportQuestionRows::addRowFor(const ImportQuestion& question) {
    QLabel* label = plainLabel(labelOfQuestion(question.key));
    QLabel* cause = mutedLabel(toQt(question.cause));
    cause->setWordWrap(true);
    QWidget* field = makeField(question);
    field->setObjectName("answer:" + toQt(question.key));
    field->setAccessibleName(label->text());
    field->setAccessibleDescription(cause->text());
    field->setFixedWidth(11 * field->fontMetrics().height());
    auto* row = new QHBoxLayout;
    row->addWidget(field, 0, Qt::AlignTop);
    row->addWidget(cause, 1);
    form_->addRow(label, row);
    QWidget::setTabOrder(fields_.back(), field);
    fields_.push_back(field);
}

QWidget* ImportQuestionRows::makeField(const ImportQuestion& question) {
    const auto answer = [this, key = question.key](const QString& text) {
        answers_[key] = text.trimmed().toStdString();
        emit answered();
    };
    const QString earlier = toQt(answers_[question.key]);
    if (question.choices.empty()) {
        auto* field = new QLineEdit(earlier);
        connect(field, &QLineEdit::textChanged, this, answer);
        return field;
    }
    auto* box = new QComboBox;
    box->setPlaceholderText(tr("Choose…"));
    for (const std::string& choice : question.choices)
        box->addItem(labelOfAnswer(choice), toQt(choice));
    box->setCurrentIndex(box->findData(earlier));
    connect(box, &QComboBox::currentIndexChanged, this, [box, answer] { answer(box->currentData().toString()); });
    return box;
}

} // namespace headroom::ui
