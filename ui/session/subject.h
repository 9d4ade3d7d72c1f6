#pragma once

#include "core/prediction/prediction.h"

#include <QString>

namespace headroom::ui {

/// One of a prediction's devices or hosts.
struct SubjectId {
    bool isHost = false;
    int index = 0;
    friend bool operator==(const SubjectId&, const SubjectId&) = default;
};

/// What devices and hosts have in common, so that views treat them alike.
struct Subject {
    SubjectId id;
    QString label;  ///< "GPUs 0–7"
    QString detail; ///< "A100 40GB"
    std::optional<Bytes> capacity;
    std::optional<Verdict> verdict;
    Bytes peak;
    Phase peakPhase = Phase::Load;
    Breakdown atPeak;
    std::optional<OutOfMemory> outOfMemory;
    std::shared_ptr<const Timeline> timeline;
    std::optional<std::pair<Bytes, Bytes>> range; ///< the likely range of the peak; GPUs only
};

Subject subjectOf(const Prediction& prediction, SubjectId id);

/// Devices, then hosts.
std::vector<Subject> subjectsOf(const Prediction& prediction);

/// The fullest of those with the worst verdict. A host is chosen only if it is tight or does not fit.
SubjectId worstSubject(const Prediction& prediction);

/// "23.1 GiB of 39.4 GiB", or the need alone.
QString needText(Bytes need, std::optional<Bytes> capacity);

} // namespace headroom::ui
