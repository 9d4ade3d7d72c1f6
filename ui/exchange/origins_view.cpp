#include "ui/exchange/origins_view.h"

#include "core/configs/importing/origins.h"
#include "ui/session/session.h"
#include "ui/theme/theme.h"
#include "ui/widgets/figure_table.h"
#include "ui/widgets/text.h"

#include <QDialog>
#include <QDialogButtonBox>
#include <QHeaderView>
#include <QPlainTextEdit>
#include <QStandardItemModel>
#include <QVBoxLayout>

namespace headroom::ui {

OriginsView::OriginsView(QWidget* parent)
    : QSplitter(Qt::Vertical, parent), values_(new QStandardItemModel(this)), remarks_(new QPlainTextEdit) {
    auto* table = new FigureTable;
    table->showModel(*values_, {tr("Setting"), tr("Value"), tr("From")}, 3);
    table->setObjectName("importedValues");
    table->setAccessibleName(tr("Where each value came from"));
    table->setRootIsDecorated(false);
    for (const int column : {0, 1})
        table->header()->setSectionResizeMode(column, QHeaderView::ResizeToContents);
    remarks_->setObjectName("importRemarks");
    remarks_->setAccessibleName(tr("Assumptions, and settings that are not modelled"));
    remarks_->setReadOnly(true);
    remarks_->setTabChangesFocus(true);
    addWidget(table);
    addWidget(remarks_);
    setChildrenCollapsible(false);
    setSizes({2000, 1000});
}

void OriginsView::showPlan(const PlanDocument& document) {
    const Origins origins = originsOf(document);
    values_->removeRows(0, values_->rowCount());
    for (const ValueOrigin& value : origins.values) {
        QList<QStandardItem*> row;
        for (const std::string& text : {value.key, value.value, value.from}) {
            row << new QStandardItem(toQt(text) + "   "); // the spaces keep the columns apart
            row.back()->setToolTip(plainTip(toQt(text)));
            if (value.from == "assumed")
                row.back()->setForeground(theme().caution);
        }
        values_->appendRow(row);
    }
    remarks_->clear();
    remarks_->setPlaceholderText(origins.values.empty() ? QString()
                                                        : tr("Nothing was assumed, and every setting is modelled."));
    QTextCursor cursor(remarks_->document());
    for (const ImportRemark& remark : origins.remarks) {
        QTextCharFormat kind;
        kind.setFontWeight(QFont::DemiBold);
        kind.setForeground(remark.kind == "Assumed" ? theme().muted : theme().caution);
        QTextCharFormat place;
        place.setForeground(theme().muted);
        if (!cursor.atStart())
            cursor.insertBlock();
        cursor.insertText(toQt(remark.kind) + ": ", kind);
        cursor.insertText(toQt(remark.message), QTextCharFormat());
        cursor.insertText(remark.from.empty() ? QString() : " (" + toQt(remark.from) + ')', place);
    }
    remarks_->moveCursor(QTextCursor::Start);
}

void showOrigins(const Session& session, QWidget* parent) {
    delete parent->findChild<QDialog*>("originsDialog");
    auto* dialog = new QDialog(parent);
    dialog->setObjectName("originsDialog");
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(OriginsView::tr("Where the Values Came From"));
    auto* view = new OriginsView;
    view->showPlan(session.document());
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    QObject::connect(&session, &Session::documentClosing, dialog, &QDialog::reject);
    auto* layout = new QVBoxLayout(dialog);
    layout->addWidget(view);
    layout->addWidget(buttons);
    dialog->resize(dialog->fontMetrics().height() * QSize(54, 34));
    dialog->show();
}

} // namespace headroom::ui
