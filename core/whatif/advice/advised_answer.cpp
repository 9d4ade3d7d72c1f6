#include "core/whatif/advice/advised_answer.h"

#include "core/whatif/advice/advise.h"

#include <algorithm>

namespace headroom {

std::vector<Finding> adviceOn(const Answer& answer, const Cancelled& cancelled) {
    if (answer.plan)
        return advise({answer.document, *answer.plan, answer.prediction}, cancelled);
    std::vector<Finding> findings = answer.prediction.findings;
    std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
    return findings;
}

Answer advisedAnswer(const GivenRun& run) {
    Answer answer = Answer::to(run);
    answer.prediction.findings = adviceOn(answer);
    return answer;
}

} // namespace headroom
