#pragma once

#include "core/whatif/explore/search.h"

#include <QDialog>

class QCheckBox;

namespace headroom::ui {

/// What the user has said about cards, prices, links and limits. It is kept among the application's settings.
struct SearchTerms {
    Links links;
    HardwareQuestion hardware;

    static SearchTerms saved();
};

/// Edits the saved terms.
class SearchTermsDialog : public QDialog {
    Q_OBJECT

public:
    explicit SearchTermsDialog(QWidget* parent);

    void accept() override;

private:
    QLayout* makeCards(QPushButton* ok);
    /// A spin box for one saved number. Zero means not set, and is shown as the text `unset`.
    QWidget* makeBox(const QString& key, const QString& name, const QString& suffix, const QString& unset,
                     int decimals);

    QList<QCheckBox*> cards_;
};

} // namespace headroom::ui
