#include "ui/exchange/exchange_actions.h"

#include "core/base/platform/text_file.h"
#include "core/plan/input_files.h"
#include "core/whatif/advice/advised_answer.h"
#include "ui/exchange/export_dialog.h"
#include "ui/exchange/import_dialog.h"
#include "ui/exchange/origins_view.h"
#include "ui/exchange/report_formats.h"
#include "ui/files/file_intake.h"
#include "ui/page.h"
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

using NamedRuns = std::vector<std::pair<std::string, GivenRun>>;

NamedRuns runsOf(const std::vector<NamedAnswer>& plans) {
    NamedRuns runs;
    for (const auto& [name, answer] : plans)
        runs.emplace_back(name, answer);
    return runs;
}

/// Measurements are compared with the open plan here, so that none can be left over from before an edit.
ReportSubject reportOn(const NamedRuns& others, const GivenRun& open,
                       const std::map<std::string, Session::Measurement>& measurements) {
    std::vector<NamedAnswer> plans;
    for (const auto& [name, run] : others)
        plans.push_back(name.empty() ? named(advisedAnswer(run)) : NamedAnswer{name, advisedAnswer(run)});
    const Answer answer = advisedAnswer(open);
    plans.push_back({nameOfOpenPlan(answer, plans), answer});
    ReportSubject subject{comparePlans(std::move(plans))};
    for (const auto& [title, describe] : measurements)
        if (std::string text = describe(answer); !text.empty())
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
    QAction* exporting = menu.addAction(tr("E&xport…"), this, &ExchangeActions::showExport);
    exporting->setShortcut(Qt::CTRL | Qt::SHIFT | Qt::Key_E);
    enableOnlyWithPlan(exporting, session_);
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
        if (destination == ImportDialog::Destination::OpenPlan && session_.hasPlan())
            session_.edit(document, tr("Import"));
        else if (mayDiscard_())
            session_.resetUnsaved(document);
        else
            return false;
        return true;
    };
    auto* dialog = new ImportDialog(session_.baseForImports(), std::move(files), receive, window_);
    connect(dialog, &QDialog::accepted, this, [this, dialog] {
        for (const std::filesystem::path& file : reportsAndTracesIn(dialog->files()))
            session_.protect(file);
    });
    dialog->open();
    return dialog;
}

bool ExchangeActions::isReady() {
    return reportingErrors(window_, tr("Mend the plan first."), [this] { session_.checkIsValid(); });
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
        return askForReport(runsOf(session_.comparedPlans()));
    Others others;
    const QStringList paths = QFileDialog::getOpenFileNames(window_, tr("Plans to Compare With"), lastFolder(),
                                                            tr("Plans and traces (*.json *.trace)"));
    const auto open = [&] {
        for (const QString& path : paths)
            others.emplace_back(std::string(), openRun(toPath(path)));
    };
    if (!paths.isEmpty() && reportingErrors(window_, tr("No report was made."), open))
        askForReport(others);
}

ExchangeActions::Others ExchangeActions::othersInView() const {
    return session_.showsComparison() ? runsOf(session_.comparedPlans()) : Others();
}

void ExchangeActions::saveReport(const QString& path) {
    saveReport(path, othersInView());
}

void ExchangeActions::saveReport(const QString& path, const Others& others) {
    const auto checkPath = [&] {
        session_.checkSparesAll(toPath(path));
        for (const auto& other : others) {
            checkSparesInput(other.second.traceFile, toPath(path), "a trace that the report is about");
            checkSparesFilesOf(other.second.document, toPath(path));
        }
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
    job->start([others, open = session_.run(), measurements = session_.measurements()](
                   const JobContext&) { return reportOn(others, open, measurements); },
               [=](const ReportSubject& subject) {
                   finish([&] { deliver(renderReport(subject, reportFormatOf(toPath(path)))); });
               },
               [=](const InputError& error) { finish([&] { throw InputError(error); }); });
}

} // namespace headroom::ui
