#include "core/reports/shareable_subject.h"

#include "core/whatif/advice/advise.h"
#include "core/base/secrets.h"
#include "core/plan/sharing.h"

namespace headroom {

ReportSubject shareableSubject(ReportSubject subject) {
    for (NamedTrial& plan : subject.comparison.plans) {
        plan.name = withSecretsHidden(plan.name);
        // A plan's words, such as its cards' names, are in its prediction too.
        if (const PlanDocument clean = shareablePlan(plan.trial.document); clean != plan.trial.document)
            plan.trial = advised(clean);
        plan.trial.plan.modelName = withSecretsHidden(plan.trial.plan.modelName);
    }
    subject.comparison = comparePlans(std::move(subject.comparison.plans));
    for (ReportMeasurement& measurement : subject.measurements) {
        measurement.title = withSecretsHidden(measurement.title);
        measurement.text = withSecretsHidden(measurement.text);
    }
    return subject;
}

} // namespace headroom
