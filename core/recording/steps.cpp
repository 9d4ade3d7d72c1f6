#include "core/recording/steps.h"

#include <fmt/format.h>

#include <algorithm>

namespace headroom::own_run {
namespace {

std::vector<PhaseSpan> findPhases(const DeviceHistory& history, const Recording& recording) {
    std::vector<PhaseSpan> spans{{Phase::Setup, 0, 1}};
    auto mark = recording.optimizerSteps.begin();
    for (Moment moment = 1; moment < history.length(); ++moment) {
        const TraceEvent& event = history.eventAt(moment);
        const Phase current = spans.back().phase;
        std::optional<Phase> phase = recording.stacks->phaseOf(event.stack);
        // The autograd thread has no Python frames, so without native ones its allocations have no stack.
        if (event.action == TraceEvent::Action::Allocate && event.stack == StackId::Empty && current == Phase::Forward)
            phase = Phase::Backward;
        // A fused optimizer allocates nothing, and shows only by its mark and the gradients freed after it.
        for (; mark != recording.optimizerSteps.end() && mark->begin <= event.microseconds; ++mark) {
            if (current == Phase::Backward && phase == Phase::Forward)
                spans.push_back({Phase::Optimizer, moment, moment});
            phase = phase.value_or(Phase::Optimizer);
        }
        if (phase == Phase::Optimizer && current == Phase::Setup)
            phase.reset();
        if (phase && phase != spans.back().phase)
            spans.push_back({*phase, moment, moment});
        spans.back().end = moment + 1;
    }
    return spans;
}

/// In the first step the optimizer creates its state, and so ends well above the level at which it began.
bool leavesStateBehind(const DeviceHistory& history, const RecordedStep& step) {
    const PhaseSpan& last = step.spans.back();
    const Bytes before = history.levelAt(std::max<Moment>(last.begin - 1, 0)).requested;
    return last.phase == Phase::Optimizer && history.levelAt(last.end - 1).requested > before + before / 20;
}

} // namespace

std::string RecordedStep::label() const {
    return number == 0 ? std::string(labelOf(Phase::Setup)) : fmt::format("Step {}", number);
}

std::vector<RecordedStep> findSteps(const DeviceHistory& history, const Recording& recording) {
    std::vector<PhaseSpan> spans = findPhases(history, recording);
    if (spans.size() == 1)
        return {};
    // What comes before the first pass of a trace that starts mid-run is part of that step.
    if (!history.startsEmpty() &&
        history.peakIn(0, spans.front().end).requested < history.levelAt(0).requested * 21 / 20) {
        spans.erase(spans.begin());
        spans.front().begin = 0;
    }
    // With no sign of an optimizer, micro-batches cannot be told from steps.
    const bool seesOptimizer =
        std::any_of(spans.begin(), spans.end(), [](const PhaseSpan& span) { return span.phase == Phase::Optimizer; });

    std::vector<RecordedStep> steps;
    for (const PhaseSpan& span : spans) {
        const std::optional<Phase> previous =
            steps.empty() ? std::nullopt : std::optional(steps.back().spans.back().phase);
        if (!previous || previous == Phase::Setup || previous == Phase::Optimizer ||
            (!seesOptimizer && span.phase == Phase::Forward))
            steps.push_back({span.phase == Phase::Setup ? 0 : steps.empty() ? 1 : steps.back().number + 1});
        steps.back().spans.push_back(span);
    }
    RecordedStep& first = steps[steps.front().number == 0 ? 1 : 0];
    first.isFirst = history.startsEmpty() || leavesStateBehind(history, first);
    return steps;
}

} // namespace headroom::own_run
