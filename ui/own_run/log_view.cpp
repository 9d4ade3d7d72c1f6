#include "ui/own_run/log_view.h"

#include "core/base/platform/text_file.h"
#include "core/evidence/logs/log_hardware.h"
#include "core/evidence/logs/log_text.h"
#include "ui/session/session.h"
#include "ui/widgets/symbol_label.h"
#include "ui/widgets/text.h"

#include <QFontDatabase>
#include <QGridLayout>
#include <QLabel>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QScrollArea>
#include <QSplitter>

namespace headroom::ui {
namespace {

constexpr const char* logTitle = "Log of the run";

/// Cuts a long log down to its last lines about memory, so that the editor stays quick.
std::string excerptOf(const std::string& text) {
    constexpr std::size_t mostShown = 1 << 19;
    if (text.size() <= mostShown)
        return text;
    std::string kept;
    for (const std::string_view line : own_run::splitAt(text, '\n'))
        for (const char* sign : {"emory", "iB", "Max_MA", "ALLOC", " |"})
            if (line.find(sign) != std::string_view::npos) {
                kept.append(line).push_back('\n');
                break;
            }
    return kept.substr(kept.size() - std::min(kept.size(), mostShown));
}

std::string excerptOfFile(const std::filesystem::path& file) {
    return excerptOf(own_run::cleanLog(readBytes(file, own_run::largestLog)));
}

/// A log still tells its cause when there is no plan, or when the plan cannot run on the log's hardware.
own_run::LogReport explainBeside(const own_run::RunLog& log, const PlanDocument* document) {
    try {
        return own_run::explainLog(log, document);
    } catch (const InputError&) {
        return own_run::explainLog(log, nullptr);
    }
}

std::string logForReport(const QString& text, const Answer& answer) {
    try {
        const own_run::LogReport report = explainBeside(own_run::readRunLog(text.toStdString()), &answer.document);
        return (report.prediction ? "" : "This log was not compared with the plan.\n\n") + own_run::logText(report);
    } catch (const InputError&) { // the text says nothing about memory
        return {};
    }
}

QLayout* makeParagraph(const own_run::LogParagraph& paragraph) {
    auto* layout = new QGridLayout;
    layout->setHorizontalSpacing(12);
    layout->setVerticalSpacing(2);
    layout->setColumnStretch(1, 1);
    layout->addWidget(new SymbolLabel(symbolOf(paragraph.severity), 18), 0, 0, 2, 1, Qt::AlignTop);
    int row = 0;
    for (QLabel* label : {headingLabel(toQt(paragraph.heading)), plainLabel(toQt(paragraph.text))}) {
        label->setWordWrap(true);
        label->setTextInteractionFlags(Qt::TextSelectableByMouse);
        layout->addWidget(label, row++, 1);
    }
    return layout;
}

} // namespace

LogView::LogView(Session& session)
    : session_(session), editor_(new QPlainTextEdit), answer_(new QScrollArea),
      useHardware_(new QPushButton(tr("Use This Hardware"), this)) {
    editor_->setObjectName("pastedLog");
    editor_->setAccessibleName(tr("Pasted error or log"));
    editor_->setPlaceholderText(
        tr("Paste an out-of-memory error, nvidia-smi's output or DeepSpeed's memory lines here."));
    editor_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    editor_->setTabChangesFocus(true);
    editor_->setAcceptDrops(false); // lets the window open a dropped file
    setFocusProxy(editor_);
    answer_->setObjectName("logAnswer");
    answer_->setWidgetResizable(true);
    answer_->setFrameShape(QFrame::NoFrame);
    answer_->setBackgroundRole(QPalette::Base);
    useHardware_->setObjectName("useLogHardware");

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(16, 0, 16, 0);
    layout->addWidget(editor_, 1);
    layout->addWidget(answer_, 3);

    connect(editor_, &QPlainTextEdit::textChanged, this, &LogView::explain);
    connect(&session, &Session::validityChanged, this, &LogView::explain);
    connect(useHardware_, &QPushButton::clicked, this, [this] {
        session_.edit(own_run::withHardwareOf(log_, session_.document()), tr("Use the Log's Hardware"));
    });
    explain();
}

QWidget* LogView::controls() const {
    return useHardware_;
}

void LogView::setText(const QString& text) {
    editor_->setPlainText(toQt(excerptOf(own_run::cleanLog(text.toStdString()))));
}

bool LogView::mentionsMemory(const std::filesystem::path& file) {
    return !own_run::readRunLog(excerptOfFile(file)).isEmpty();
}

void LogView::openFile(const std::filesystem::path& file) {
    editor_->setPlainText(toQt(excerptOfFile(file)));
}

void LogView::explain() {
    useHardware_->setEnabled(false);
    const QString text = editor_->toPlainText();
    if (text.trimmed().isEmpty()) {
        job_.cancel();
        session_.noteMeasurement(logTitle, {});
        return showParagraphs({});
    }
    session_.noteMeasurement(logTitle, [text](const Answer& answer) { return logForReport(text, answer); });
    job_.start(
        [text, document = session_.error() ? std::nullopt : std::optional(session_.document())](const JobContext&) {
            return explainBeside(own_run::readRunLog(text.toStdString()), document ? &*document : nullptr);
        },
        [this](const own_run::LogReport& report) { showReport(report); },
        [this](const InputError& error) {
            showParagraphs({{Severity::Note, tr("Nothing to explain").toStdString(),
                             tr("This text %1.").arg(toQt(error.cause())).toStdString()}});
        });
}

void LogView::showReport(const own_run::LogReport& report) {
    log_ = report.log;
    useHardware_->setEnabled(own_run::withHardwareOf(log_, session_.document()) != session_.document());
    showParagraphs(own_run::paragraphsOf(report));
}

void LogView::showParagraphs(const std::vector<own_run::LogParagraph>& paragraphs) {
    auto* list = new QWidget;
    auto* layout = new QVBoxLayout(list);
    layout->setContentsMargins(0, 10, 0, 10);
    layout->setSpacing(14);
    for (const own_run::LogParagraph& paragraph : paragraphs)
        layout->addLayout(makeParagraph(paragraph));
    if (paragraphs.empty())
        layout->addWidget(mutedLabel(tr("Headroom tells fragmentation from another process from a real shortage,\n"
                                        "and looks for the failed request in the plan.")),
                          1, Qt::AlignCenter);
    layout->addStretch(1);
    answer_->setWidget(list);
}

} // namespace headroom::ui
