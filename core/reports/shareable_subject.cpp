#include "core/reports/shareable_subject.h"

#include "core/base/secrets.h"
#include "core/configs/portable_trace.h"
#include "core/plan/sharing.h"
#include "core/whatif/advice/advised_answer.h"

namespace headroom {

ReportSubject shareableSubject(ReportSubject subject) {
    for (NamedAnswer& plan : subject.comparison.plans) {
        plan.name = withSecretsHidden(plan.name);
        // A plan's words, such as its cards' names, are in its prediction too.
        Answer& answer = plan.answer;
        if (answer.trace)
            answer = advisedAnswer(runOf(portableTrace(answer), answer.traceFile));
        else if (const PlanDocument clean = shareablePlan(answer.document); clean != answer.document)
            answer = advisedAnswer({clean});
        if (answer.plan)
            answer.plan->modelName = withSecretsHidden(answer.plan->modelName);
    }
    subject.comparison = comparePlans(std::move(subject.comparison.plans));
    for (ReportMeasurement& measurement : subject.measurements) {
        measurement.title = withSecretsHidden(measurement.title);
        measurement.text = withSecretsHidden(measurement.text);
    }
    return subject;
}

} // namespace headroom
