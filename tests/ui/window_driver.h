#pragma once

#include "ui/main_window.h"

#include <QMessageBox>
#include <QTemporaryDir>
#include <QTimer>

namespace headroom::test {

/// A two-layer Llama on one card, so that each prediction is quick.
PlanDocument smallPlan();

/// The real window, shown on smallPlan() with default settings, and the gestures that a user makes in it.
class WindowDriver : public ui::MainWindow {
public:
    explicit WindowDriver(ui::Session::Predictor predictor = predict);

    /// Waits until no background job is running.
    void settle();
    /// Replaces the document, as opening a file does, and settles.
    void load(const PlanDocument& document);

    /// By object name, which for a setting is its key. Aborts if there is none.
    template <class Widget>
    Widget& get(const QString& name = {}) {
        auto* widget = findChild<Widget*>(name);
        if (widget == nullptr)
            qFatal("No widget is named \"%s\"", qPrintable(name));
        return *widget;
    }

    void type(const QString& key, const QString& text);
    /// Picks the choice with this JSON value.
    void choose(const QString& key, const QString& json);
    void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {});
    void drop(const QStringList& paths);
    /// Picks the menu item with this text, written without its "&". Aborts if there is none.
    void pickFromMenu(const QString& text);

    /// What the document holds at the key, as JSON text; empty if nothing.
    [[nodiscard]] QString written(const char* key);
    [[nodiscard]] QString path(const QString& name) const { return folder_.filePath(name); }
    QString writeFile(const QString& name, std::string_view content);

private:
    QTemporaryDir folder_;
};

/// Presses a button on each message box that opens while it lives, and keeps their text.
class MessageAnswerer {
public:
    explicit MessageAnswerer(QMessageBox::StandardButton button);
    [[nodiscard]] const QStringList& messages() const { return messages_; }

private:
    QTimer timer_;
    QStringList messages_;
};

/// Gives this path to each file dialog that opens while it lives, or cancels them if it is empty.
class FileAnswerer {
public:
    explicit FileAnswerer(const QString& path);
    /// The file that each dialog suggested.
    [[nodiscard]] const QStringList& suggestions() const { return suggestions_; }

private:
    QTimer timer_;
    QStringList suggestions_;
};

} // namespace headroom::test
