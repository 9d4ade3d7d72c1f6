#include "ui/exchange/import_dialog.h"

#include "core/plan/catalog/catalog.h"
#include "ui/exchange/http_get.h"
#include "ui/exchange/import_answers.h"
#include "ui/exchange/origins_view.h"
#include "ui/files/file_intake.h"
#include "ui/widgets/messages.h"
#include "ui/widgets/text.h"

#include <QCheckBox>
#include <QCompleter>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFontDatabase>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QVBoxLayout>
#include <nlohmann/json.hpp>

#include <mutex>

namespace headroom::ui {

struct ImportDialog::Downloads {
    /// Only a press of the button may reach the network.
    HttpReply get(const std::string& url, const std::string& token, bool mayAsk, const JobContext& job) {
        const std::lock_guard lock(mutex);
        if (mayAsk)
            answers[url] = httpGet(url, token, [&job] { return job.cancelled(); });
        if (!answers.contains(url))
            throw NotAsked();
        return answers[url];
    }

    bool hasAnswers() {
        const std::lock_guard lock(mutex);
        return !answers.empty();
    }

    struct NotAsked : std::exception {};

    std::mutex mutex;
    std::map<std::string, HttpReply> answers;
};

namespace {

void completeWith(QLineEdit& field, const QStringList& words) {
    auto* completer = new QCompleter(words, &field);
    completer->setFilterMode(Qt::MatchContains);
    completer->setCaseSensitivity(Qt::CaseInsensitive);
    field.setCompleter(completer);
}

QHBoxLayout* inOneRow(std::initializer_list<QWidget*> widgets) {
    auto* row = new QHBoxLayout;
    for (QWidget* widget : widgets)
        row->addWidget(widget);
    return row;
}

} // namespace

ImportDialog::ImportDialog(PlanDocument open, std::vector<std::filesystem::path> files, Receiver receiver,
                           QWidget* parent)
    : QDialog(parent), open_(std::move(open)), receiver_(std::move(receiver)), files_(std::move(files)),
      downloads_(std::make_shared<Downloads>()), fileNames_(new QLineEdit), pasted_(new QPlainTextEdit),
      model_(new QLineEdit), gpus_(new QLineEdit),
      applies_(new QCheckBox(tr("Apply to the &open plan, instead of starting a new one"))),
      download_(new QPushButton(tr("&Download Config"))), status_(plainLabel()), origins_(new OriginsView) {
    setWindowTitle(tr("Import"));
    setAttribute(Qt::WA_DeleteOnClose);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    import_ = buttons->addButton(tr("&Import"), QDialogButtonBox::AcceptRole);
    import_->setObjectName("import");
    import_->setDefault(true);
    status_->setObjectName("importStatus");
    status_->setWordWrap(true);
    auto* layout = new QVBoxLayout(this);
    QFormLayout* form = makeForm();
    layout->addLayout(form);
    questions_ = new ImportQuestionRows(*form, *applies_);
    layout->addWidget(status_);
    layout->addWidget(origins_, 1);
    layout->addWidget(buttons);
    resize(fontMetrics().height() * QSize(54, 39));

    pause_.setSingleShot(true);
    pause_.setInterval(250);
    const auto attemptSoon = [this] {
        job_.cancel();
        import_->setEnabled(false);
        pause_.start();
    };
    connect(&pause_, &QTimer::timeout, this, [this] { attempt(false); });
    connect(pasted_, &QPlainTextEdit::textChanged, this, attemptSoon);
    connect(model_, &QLineEdit::textChanged, this, attemptSoon);
    connect(gpus_, &QLineEdit::textChanged, this, attemptSoon);
    connect(questions_, &ImportQuestionRows::answered, this, attemptSoon);
    connect(applies_, &QCheckBox::toggled, this, [this] { attempt(false); });
    connect(download_, &QPushButton::clicked, this, [this] { attempt(true); });
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    (files_.empty() ? static_cast<QWidget*>(pasted_) : model_)->setFocus();
    attempt(false);
}

void ImportDialog::accept() {
    if (document_ && receiver_(*document_, applies_->isChecked() ? Destination::OpenPlan : Destination::NewPlan))
        QDialog::accept();
}

QFormLayout* ImportDialog::makeForm() {
    auto* add = new QPushButton(tr("&Add…"));
    auto* clear = new QPushButton(tr("C&lear"));
    connect(add, &QPushButton::clicked, this, &ImportDialog::addFiles);
    connect(clear, &QPushButton::clicked, this, [this] {
        files_.clear();
        attempt(false);
    });
    for (QPushButton* button : {add, clear, download_})
        button->setAutoDefault(false);
    fileNames_->setReadOnly(true);
    fileNames_->setAccessibleName(tr("Files"));
    fileNames_->setPlaceholderText(
        tr("DeepSpeed, accelerate, axolotl, LLaMA-Factory, torchtune, torchtitan or config.json"));
    pasted_->setObjectName("pasted");
    pasted_->setPlaceholderText(tr("A launch line, a script or a config. It is never run."));
    pasted_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    pasted_->setTabChangesFocus(true);
    pasted_->setFixedHeight(5 * fontMetrics().height());
    model_->setObjectName("importModel");
    model_->setAccessibleName(tr("Model"));
    model_->setPlaceholderText(tr("As in the files; or a preset, a folder or a hub name"));
    download_->setObjectName("download");
    download_->setToolTip(
        plainTip(tr("Fetches the model's config.json from the Hugging Face hub, and never its weights.")));
    gpus_->setObjectName("importGpus");
    gpus_->setPlaceholderText(tr("As in the open plan; or, for example, 8xa100-80gb"));
    applies_->setObjectName("applyToOpenPlan");
    applies_->setToolTip(plainTip(tr("The open plan then supplies what the files leave out, and Save writes to its "
                                     "file. A new plan keeps only its GPUs, nodes and host.")));
    QStringList models;
    for (const ModelPreset& preset : modelPresets())
        models << toQt(preset.name);
    completeWith(*model_, models);

    auto* form = new QFormLayout;
    form->addRow(tr("Files"), inOneRow({fileNames_, add, clear}));
    form->addRow(tr("&Paste"), pasted_);
    form->addRow(tr("Model"), inOneRow({model_, download_}));
    form->addRow(tr("&GPUs"), gpus_);
    form->addRow(QString(), applies_);
    return form;
}

void ImportDialog::addFiles() {
    for (const QString& path : QFileDialog::getOpenFileNames(this, tr("Add Files"), lastFolder()))
        files_.push_back(toPath(path));
    attempt(false);
}

void ImportDialog::attempt(bool mayDownload) {
    QStringList names;
    for (const std::filesystem::path& file : files_)
        names << pathText(file.filename());
    fileNames_->setText(names.join(", "));
    pause_.stop();
    job_.cancel();
    import_->setEnabled(false);
    const ImportRequest request{.files = files_,
                                .pasted = pasted_->toPlainText().toStdString(),
                                .model = model_->text().trimmed().toStdString(),
                                .gpus = gpus_->text().trimmed().toStdString(),
                                .base = applies_->isChecked() ? open_ : hardwareOf(open_),
                                .folder = files_.empty() ? toPath(lastFolder()) : files_.front().parent_path()};
    if (files_.empty() && pasted_->toPlainText().trimmed().isEmpty() && request.model.empty()) {
        showAttempt({});
        return showStatus(tr("Add files, paste text or name a model."), false);
    }
    if (mayDownload)
        showStatus(tr("Downloading the config…"), false);
    job_.start(
        [request, mayDownload, downloads = downloads_, answers = questions_->answers()](const JobContext& job) {
            Attempt result;
            try {
                ImportRequest online = request;
                online.download = [&](const std::string& url, const std::string& token) {
                    return downloads->get(url, token, mayDownload, job);
                };
                try {
                    if (mayDownload || downloads->hasAnswers())
                        result.document = importAnswering(online, answers, result.asked);
                } catch (const Downloads::NotAsked&) { // another model than was downloaded
                    result.asked.clear();
                }
                if (!result.document)
                    result.document = importAnswering(request, answers, result.asked);
            } catch (const MissingInput& missing) {
                result.needs = missing.needs();
            } catch (const InputError& error) {
                result.refusal = error.what(); // the questions stay in view, since an answer may be at fault
            }
            return result;
        },
        [this](const Attempt& result) { showAttempt(result); },
        [this](const InputError& error) {
            showAttempt({});
            showStatus(toQt(error.what()), true);
        });
}

void ImportDialog::showAttempt(const Attempt& result) {
    document_ = result.document;
    import_->setEnabled(document_.has_value());
    origins_->showPlan(document_.value_or(PlanDocument(Json::object())));
    const QString name = toQt(result.needs.modelName);
    questions_->showQuestions(result.asked);
    if (!result.refusal.empty())
        showStatus(toQt(result.refusal), true);
    else if (!result.needs.gpuCountCause.empty())
        showStatus(tr("How many GPUs? %1.").arg(toQt(result.needs.gpuCountCause)), true);
    else if (!result.needs.model && !result.needs.gpus && !result.needs.questions.empty())
        showStatus(tr("Fill in what the files leave open."), true);
    else if (!result.needs.model)
        showStatus(result.needs.gpus ? tr("Which GPUs? The files do not say.")
                                     : tr("Check what was assumed, then import."),
                   result.needs.gpus);
    else if (name.isEmpty())
        showStatus(tr("Which model? The files do not say. Name one, or apply them to the open plan."), true);
    else if (isHubName(result.needs.modelName))
        showStatus(tr("The config of %1 is not on this machine. Download it, or name a preset or a folder.").arg(name),
                   true);
    else
        showStatus(tr("There is no config at %1. Name a preset, a folder or a hub name.").arg(name), true);
}

void ImportDialog::showStatus(const QString& text, bool isBad) {
    status_->setText(text);
    status_->setForegroundRole(isBad ? QPalette::BrightText : QPalette::PlaceholderText);
}

} // namespace headroom::ui
