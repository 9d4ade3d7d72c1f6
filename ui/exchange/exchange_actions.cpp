#include "ui/exchange/exchange_actions.h"

#include "core/whatif/advice/advise.h"
#include "core/plan/input_files.h"
#include "core/base/platform/text_file.h"
#include "ui/exchange/export_dialog.h"
#include "ui/exchange/import_dialog.h"
#include "ui/exchange/origins_view.h"
#include "ui/exchange/report_formats.h"
#include "ui/session/background_job.h"
#include "ui/session/session.h"
#include "ui/widgets/messages.h"
#include "ui/widgets/text.h"

#include <QApplication>
#include <QClipboard>
#include <QDir>
#include <QFileDialog>
#include <QMenu>
#include <QToolTip>

#include <algorithm>

namespace headroom::ui {
namespace {

using NamedDocuments = std::vector<std::pair<std::string, PlanDocument>>;

NamedDocuments documentsOf(const std::vector<NamedTrial>& plans) {
    NamedDocuments documents;
    for (const auto& [name, trial] : plans)
        documents.emplace_back(name, trial.document);
    return documents;
}

/// Measurements are compared with the open plan here, so that none can be left over from before an edit.
ReportSubject reportOn(const NamedDocuments& others, const PlanDocument& open,
                       const std::map<std::string, Session::Measurement>& measurements) {
    std::vector<NamedTrial> plans;
    for (const auto& [name, document] : others)
        plans.push_back(name.empty() ? named(advised(document)) : NamedTrial{name, advised(document)});
    const Trial trial = advised(open);
    plans.push_back({nameOfOpenPlan(trial, plans), trial});
    ReportSubject subject{comparePlans(std::move(plans))};
    for (const auto& [title, describe] : measurements)
        if (std::string text = describe(trial); !text.empty())
            subject.measurements.push_back({title, std::move(text), others.size()});
    return subject;
}

} // namespace

ExchangeActions::ExchangeActions(Session& session, QWidget* window, std::function<bool()> mayDiscard)
    : QObject(window), session_(session), window_(window), mayDiscard_(std::move(mayDiscard)) {}

void ExchangeActions::addActions(QMenu& menu) {
    menu.addAction(tr("&Import…"), this, [this] { showImport(); })->setShortcut(Qt::CTRL | Qt::Key_I);
    QAction* origins =
        menu.addAction(tr("&Where the Values Came From"), this, [this] { showOrigins(session_, window_); });
    menu.addAction(tr("E&xport…"), this, &ExchangeActions::showExport)->setShortcut(Qt::CTRL | Qt::SHIFT | Qt::Key_E);
    menu.addSeparator();
    menu.addAction(tr("Save Re&port…"), this, [this] { askForReport(othersInView()); })
        ->setShortcut(Qt::CTRL | Qt::Key_P);
    menu.addAction(tr("Save &Comparison Report…"), this, &ExchangeActions::askForComparison);
    menu.addAction(tr("Copy Report as &Markdown"), this, &ExchangeActions::copyReport)
        ->setShortcut(Qt::CTRL | Qt::SHIFT | Qt::Key_C);
    menu.addSeparator();
    connect(&menu, &QMenu::aboutToShow, this,
            [this, origins] { origins->setEnabled(session_.document().find("imported.values") != nullptr); });
}

ImportDialog* ExchangeActions::showImport(std::vector<std::filesystem::path> files) {
    const auto receive = [this](const PlanDocument& document, ImportDialog::Destination destination) {
        if (destination == ImportDialog::Destination::OpenPlan)
            session_.edit(document, tr("Import"));
        else if (mayDiscard_())
            session_.resetUnsaved(document);
        else
            return false;
        return true;
    };
    auto* dialog = new ImportDialog(session_.document(), std::move(files), receive, window_);
    dialog->open();
    return dialog;
}

bool ExchangeActions::isReady() {
    return reportingErrors(window_, tr("Mend the plan first."), [this] { (void)session_.document().resolve(); });
}

void ExchangeActions::showExport() {
    if (!isReady())
        return;
    auto* dialog = new ExportDialog(session_.document(), window_);
    connect(dialog, &ExportDialog::planRecordedExport, this,
            [this](const PlanDocument& document) { session_.edit(document, tr("Record Export")); });
    dialog->open();
}

void ExchangeActions::askForReport(const Others& others) {
    if (!isReady())
        return;
    const QString path = askForSaveFile(
        window_, tr("Save Report"), QDir(lastFolder()).filePath("report"),
        {tr("Web page (*.html)"), tr("PDF (*.pdf)"), tr("Markdown (*.md)"), tr("CSV (*.csv)"), tr("JSON (*.json)")});
    if (!path.isEmpty())
        saveReport(path, others);
}

void ExchangeActions::askForComparison() {
    if (session_.baseline())
        return askForReport(documentsOf(session_.comparedPlans()));
    Others others;
    const QStringList paths =
        QFileDialog::getOpenFileNames(window_, tr("Plans to Compare With"), lastFolder(), tr("Plans (*.json)"));
    const auto open = [&] {
        for (const QString& path : paths)
            others.emplace_back(std::string(), PlanDocument::open(toPath(path)));
    };
    if (!paths.isEmpty() && reportingErrors(window_, tr("No report was made."), open))
        askForReport(others);
}

ExchangeActions::Others ExchangeActions::othersInView() const {
    return session_.showsComparison() ? documentsOf(session_.comparedPlans()) : Others();
}

void ExchangeActions::saveReport(const QString& path) {
    saveReport(path, othersInView());
}

void ExchangeActions::saveReport(const QString& path, const Others& others) {
    const auto checkPath = [&] {
        // After Save As and Undo, the document still names its earlier file.
        checkSparesInput(session_.file(), toPath(path), "the plan itself");
        checkSparesFilesOf(session_.document(), toPath(path));
        for (const auto& other : others)
            checkSparesFilesOf(other.second, toPath(path));
    };
    if (reportingErrors(window_, tr("No report was made."), checkPath))
        makeReport(others, path, [path](const std::string& content) { writeFileAtomically(toPath(path), content); });
}

void ExchangeActions::copyReport() {
    makeReport(othersInView(), "report.md", [this](const std::string& content) {
        QApplication::clipboard()->setText(toQt(content));
        QToolTip::showText(window_->mapToGlobal(window_->rect().center()), tr("The report is on the clipboard."),
                           window_, {}, 2000);
    });
}

void ExchangeActions::finishReports() {
    QEventLoop loop;
    connect(this, &ExchangeActions::reportFinished, &loop, &QEventLoop::quit);
    while (reportsUnderWay_ > 0)
        loop.exec(QEventLoop::ExcludeUserInputEvents);
}

void ExchangeActions::makeReport(const Others& others, const QString& path,
                                 const std::function<void(const std::string&)>& deliver) {
    // Each report gets its own job, because starting a job again would cancel the report before it.
    auto* job = new BackgroundJob(this);
    ++reportsUnderWay_;
    window_->setCursor(Qt::BusyCursor);
    const auto finish = [this, job](const std::function<void()>& action) {
        reportingErrors(window_, tr("No report was made."), action);
        job->deleteLater();
        if (--reportsUnderWay_ == 0)
            window_->unsetCursor();
        emit reportFinished();
    };
    job->start([others, open = session_.document(), measurements = session_.measurements()](
                   const JobContext&) { return reportOn(others, open, measurements); },
               [=](const ReportSubject& subject) {
                   finish([&] { deliver(renderReport(subject, reportFormatOf(toPath(path)))); });
               },
               [=](const InputError& error) { finish([&] { throw InputError(error); }); });
}

} // namespace headroom::ui
