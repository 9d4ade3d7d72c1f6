#include "app/command.h"
#include "app/terminal.h"
#include "core/base/error.h"
#include "core/base/platform/text_file.h"
#include "core/evidence/probes/comparison.h"
#include "core/evidence/snapshots/snapshot_report.h"
#include "core/prediction/text/headline.h"
#include "core/reports/shareable_subject.h"
#include "core/whatif/advice/advised_answer.h"
#include "ui/exchange/report_formats.h"

#include <QGuiApplication>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {
namespace {

ReportSubject reportSubjectOf(const Arguments& arguments) {
    std::vector<NamedAnswer> plans;
    for (const std::string& file : arguments.texts("PLAN"))
        plans.push_back(named(advisedAnswer(openRun(file))));
    ReportSubject subject{comparePlans(std::move(plans))};
    const auto titleOf = [](const char* kind, const std::filesystem::path& file) {
        return fmt::format("{}: {}", kind, file.filename().string());
    };
    for (const std::string& file : arguments.texts("--probe")) {
        const ProbeResult result = openProbeResult(file);
        const std::vector<NamedAnswer>& reported = subject.comparison.plans;
        const auto probed = std::find_if(reported.begin(), reported.end(), [&](const NamedAnswer& plan) {
            return plan.answer.hasPlan() && result.ran.mayStandFor(plan.answer.document);
        });
        if (probed == reported.end())
            throw InputError({}, "is the probe of another plan, or of this one before it was changed", file);
        subject.measurements.push_back({titleOf("Probe", file), probeText(compareProbe(result)),
                                        static_cast<std::size_t>(probed - reported.begin())});
    }
    for (const std::string& file : arguments.texts("--snapshot"))
        subject.measurements.push_back(
            {titleOf("Memory snapshot", file),
             own_run::snapshotText(own_run::openSnapshot(file), &subject.comparison.plans.front().answer.prediction)});
    return subject;
}

ExitCode runReport(const Arguments& arguments) {
    const std::string output = newOutputFile(arguments);
    const ui::ReportFormat format = ui::reportFormatOf(output);
    if (arguments.has("--chart") && format != ui::ReportFormat::Svg && format != ui::ReportFormat::Png)
        throw InputError("--chart", "needs an output file that ends in .svg or .png");
    const ReportSubject subject = reportSubjectOf(arguments);

    // Fonts need an application, but not a display.
    int argc = 1;
    std::string program = "headroom";
    char* argv[] = {program.data(), nullptr};
    std::optional<QGuiApplication> application;
    if (format == ui::ReportFormat::Pdf || format == ui::ReportFormat::Png) {
        qputenv("QT_QPA_PLATFORM", "offscreen");
        qunsetenv("QT_QPA_PLATFORMTHEME");
        qunsetenv("DISPLAY");
        qInstallMessageHandler([](QtMsgType type, const QMessageLogContext&, const QString& message) {
            if (type == QtCriticalMsg || type == QtFatalMsg)
                printMessage(message.toStdString()); // the warnings are about a desktop that is not needed
        });
        application.emplace(argc, argv);
    }
    writeFileAtomically(output, ui::renderReport(subject, format, arguments.text("--chart")));
    if (arguments.has("--json"))
        printJson(reportJson(shareableSubject(subject)));
    else
        printText(fmt::format("Wrote {}.\n", output));
    return ExitCode::Success;
}

} // namespace

Command reportCommand() {
    return {"report",
            "Write a report on a plan, or on a comparison of several",
            {{.name = "PLAN",
              .help = "Plans or traces; of several, the first is the baseline",
              .kind = Argument::Kind::Values,
              .required = true},
             outputOption("Ends in .html, .pdf, .md, .csv or .json; or in .svg or .png for one chart"),
             {.name = "--probe",
              .help = "A result of `headroom probe` to include; may be repeated",
              .kind = Argument::Kind::Values,
              .valueName = "FILE"},
             {.name = "--snapshot",
              .help = "A PyTorch memory snapshot to set beside the first plan; may be repeated",
              .kind = Argument::Kind::Values,
              .valueName = "FILE"},
             {.name = "--chart",
              .help = "Which chart an .svg or .png holds",
              .choices = {"timeline", "usage", "host", "change"}},
             forceFlag(),
             jsonFlag()},
            runReport};
}

} // namespace headroom
