#include "ui/findings/findings_page.h"

#include "core/prediction/text/headline.h"
#include "core/whatif/advice/edits.h"
#include "ui/session/session.h"
#include "ui/widgets/symbol_label.h"
#include "ui/widgets/tab_order.h"
#include "ui/widgets/text.h"

#include <QGridLayout>
#include <QLabel>
#include <QPushButton>
#include <QScrollArea>

namespace headroom::ui {
namespace {

QLayout* makeFixRow(Session& session, const Fix& fix) {
    QLabel* action = plainLabel(toQt(fix.action));
    action->setFont(scaledFont(action->font(), 1, QFont::DemiBold));
    action->setWordWrap(true);
    QLabel* outcome = plainLabel(toQt(outcomeOf(fix) + " " + fix.cost));
    outcome->setWordWrap(true);
    auto* apply = new QPushButton(FindingsPage::tr("Apply"));
    apply->setAccessibleName(FindingsPage::tr("Apply: %1").arg(action->text()));
    QObject::connect(apply, &QPushButton::clicked, &session, [&session, fix] {
        session.edit(applied(session.document(), fix.edits), FindingsPage::tr("Apply Fix"));
    });
    // The fix was simulated for this exact plan, so Apply is disabled once the plan is edited.
    QObject::connect(&session, &Session::documentChanged, apply,
                     [apply, &session, own = session.document()] { apply->setEnabled(session.document() == own); });
    auto* layout = new QGridLayout;
    layout->setContentsMargins(0, 8, 0, 0);
    layout->setVerticalSpacing(2);
    layout->setColumnStretch(0, 1);
    layout->addWidget(action, 0, 0);
    layout->addWidget(outcome, 1, 0);
    layout->addWidget(apply, 0, 1, 2, 1, Qt::AlignTop);
    return layout;
}

QWidget* makeFindingRow(Session& session, const Finding& finding) {
    const QString severity = finding.severity == Severity::Problem   ? FindingsPage::tr("Problem")
                             : finding.severity == Severity::Warning ? FindingsPage::tr("Warning")
                                                                     : FindingsPage::tr("Note");
    QLabel* message = plainLabel(toQt(finding.message));
    message->setWordWrap(true);
    message->setTextInteractionFlags(Qt::TextSelectableByMouse);

    auto* row = new QFrame;
    row->setObjectName(toQt(finding.id));
    row->setFrameShape(QFrame::StyledPanel);
    auto* layout = new QGridLayout(row);
    layout->setContentsMargins(12, 10, 14, 10);
    layout->setHorizontalSpacing(12);
    layout->setVerticalSpacing(3);
    layout->setColumnStretch(1, 1);
    layout->addWidget(new SymbolLabel(symbolOf(finding.severity), 18), 0, 0, 2, 1, Qt::AlignTop);
    layout->addWidget(message, 0, 1);
    layout->addWidget(mutedLabel(severity + " · " + toQt(finding.id)), 1, 1);
    if (!finding.bytes.isZero())
        layout->addWidget(headingLabel(bytesText(finding.bytes)), 0, 2, Qt::AlignTop | Qt::AlignRight);
    if (finding.fix)
        layout->addLayout(makeFixRow(session, *finding.fix), 2, 1, 1, 2);
    return row;
}

} // namespace

FindingsPage::FindingsPage(Session& session) : Page(session, tr("Findings")), area_(new QScrollArea) {
    area_->setWidgetResizable(true);
    area_->setFrameShape(QFrame::NoFrame);
    area_->setBackgroundRole(QPalette::Base);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(area_);
    greyWhileStale(this);
    connect(&session, &Session::findingsChanged, this, &FindingsPage::showFindings);
    showFindings();
}

void FindingsPage::showFindings() {
    const std::vector<Finding>& findings = session().findings();
    setWindowTitle(findings.empty() ? tr("Findings") : tr("Findings (%1)").arg(findings.size()));

    auto* list = new QWidget;
    auto* layout = new QVBoxLayout(list);
    layout->setContentsMargins(16, 16, 16, 16);
    layout->setSpacing(8);
    for (const Finding& finding : findings)
        layout->addWidget(makeFindingRow(session(), finding));
    if (findings.empty())
        layout->addWidget(mutedLabel(tr("Nothing to point out about this plan.")), 1, Qt::AlignCenter);
    layout->addStretch(findings.empty() ? 2 : 1);
    area_->setWidget(list);
    tabInLayoutOrder(*window());
}

} // namespace headroom::ui
