#pragma once

#include "core/base/quantities.h"

#include <QFont>
#include <QString>

#include <filesystem>
#include <string_view>

class QLabel;

namespace headroom::ui {

QString toQt(std::string_view utf8);
QString pathText(const std::filesystem::path& path);
std::filesystem::path toPath(const QString& path);

/// A rounded size, such as "43.9 GiB".
QString bytesText(Bytes bytes);
/// An exact size, such as "47,137,267,712 bytes".
QString exactBytesText(Bytes bytes);

/// A wrapping tooltip that shows the text as it is, whatever markup it holds.
QString plainTip(const QString& text);
/// Why a page or an action is disabled for some traces.
QString noPlanReason();
/// Escapes "&", which menus and tabs would otherwise read as marking a shortcut key.
QString withoutMnemonics(QString text);

QFont scaledFont(QFont font, double factor, QFont::Weight weight = QFont::Normal);

/// Labels that show their text as it is, even if it looks like HTML.
QLabel* plainLabel(const QString& text = {});
QLabel* mutedLabel(const QString& text = {});
/// A muted label on one line. It takes the width that is left over, and ends in "…" if the text does not fit.
QLabel* elidingLabel();
QLabel* headingLabel(const QString& text = {});

} // namespace headroom::ui
