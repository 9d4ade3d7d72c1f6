#pragma once

#include <QStringList>

#include <cstdint>
#include <functional>

class QWidget;

namespace headroom::ui {

void showFault(QWidget* parent, const QString& summary, const QString& cause);

/// Runs the action. If it throws, shows `summary` with the cause and returns false.
bool reportingErrors(QWidget* parent, const QString& summary, const std::function<void()>& action);

/// Where file dialogs start.
QString lastFolder();
void rememberFolderOf(const QString& path);

/// "plan.json" in that folder, or "plan-2.json" if that is taken, so that accepting the suggestion replaces nothing.
QString unusedPath(const QString& stem, const QString& suffix);

/// Only Save As and Export may write to the open plan's own files. They check those themselves.
enum class PlansFiles : std::uint8_t { Spared, MayBeReplaced };

/// A window with files that its dialogs must not write over.
class FileGuard {
public:
    virtual ~FileGuard() = default;
    /// Throws InputError.
    virtual void checkMayWrite(const QString& path, PlansFiles own) const = 0;
};

/// Asks where to save. Returns an empty path if the user cancels, or if a FileGuard among the dialog's ancestors
/// refuses. Write filters as "PNG image (*.png)": a name typed without a suffix gets the chosen filter's.
QString askForSaveFile(QWidget* parent, const QString& title, const QString& suggestion, const QStringList& filters,
                       PlansFiles own = PlansFiles::Spared);

} // namespace headroom::ui
