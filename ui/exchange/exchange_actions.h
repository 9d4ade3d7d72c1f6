#pragma once

#include "core/engine/answer.h"

#include <QObject>
#include <QStringList>

#include <functional>

class QMenu;

namespace headroom::ui {

class ImportDialog;
class Session;

/// The File menu's import, export and reports. Faults are shown to the user.
class ExchangeActions : public QObject {
    Q_OBJECT
public:
    /// `mayDiscard` asks about unsaved work before an import replaces it.
    ExchangeActions(Session& session, QWidget* window, std::function<bool()> mayDiscard);

    void addActions(QMenu& menu);

    ImportDialog* showImport(std::vector<std::filesystem::path> files = {});
    void showExport();

    /// These work in the background, and end with reportFinished(). They are about the comparison while it is in view,
    /// and otherwise about the open plan.
    void saveReport(const QString& path);
    void copyReport();
    /// Waits until every report is written.
    void finishReports();

signals:
    void reportFinished();

private:
    /// The plans that come before the open one in a report, each with its name if the window has given it one.
    using Others = std::vector<std::pair<std::string, GivenRun>>;

    /// Whether the plan is valid. If it is not, shows the user why.
    bool isReady();
    void askForReport(const Others& others);
    void askForComparison();
    [[nodiscard]] Others othersInView() const;
    void saveReport(const QString& path, const Others& others);
    /// `path` gives the format, and `deliver` takes the content.
    void makeReport(const Others& others, const QString& path, const std::function<void(const std::string&)>& deliver);

    Session& session_;
    QWidget* window_;
    std::function<bool()> mayDiscard_;
    int reportsUnderWay_ = 0;
};

} // namespace headroom::ui
