#pragma once

#include <QStringList>

#include <functional>

class QWidget;

namespace headroom::ui {

void showFault(QWidget* parent, const QString& summary, const QString& cause);

/// Runs the action. If it throws, shows `summary` with the cause and returns false.
bool reportingErrors(QWidget* parent, const QString& summary, const std::function<void()>& action);

/// Where file dialogs start.
QString lastFolder();
void rememberFolderOf(const QString& path);

/// Asks where to save, and returns an empty path if the user cancels. Write filters as "PNG image (*.png)": a name
/// typed without a suffix gets the chosen filter's.
QString askForSaveFile(QWidget* parent, const QString& title, const QString& suggestion, const QStringList& filters);

} // namespace headroom::ui
