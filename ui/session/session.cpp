#include "ui/session/session.h"

#include "core/whatif/advice/advise.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

namespace headroom::ui {

class Session::Edit : public QUndoCommand {
public:
    Edit(Session& session, PlanDocument after, const QString& description, QString typingKey)
        : QUndoCommand(description), session_(session), before_(session.document_), after_(std::move(after)),
          typingKey_(std::move(typingKey)), typingRun_(session.typingRun_) {}

    void undo() override {
        session_.endTyping();
        session_.show(before_);
    }
    void redo() override { session_.show(after_); }
    [[nodiscard]] int id() const override { return typingKey_.isEmpty() ? -1 : 1; }

    bool mergeWith(const QUndoCommand* command) override {
        const auto& next = *static_cast<const Edit*>(command);
        if (next.typingKey_ != typingKey_ || next.typingRun_ != typingRun_)
            return false;
        after_ = next.after_;
        setObsolete(after_ == before_);
        return true;
    }

private:
    Session& session_;
    PlanDocument before_;
    PlanDocument after_;
    QString typingKey_;
    int typingRun_;
};

Session::Session(Predictor predictor, QObject* parent)
    : QObject(parent), predictor_(std::move(predictor)), document_(Json::object()) {}

void Session::open(const PlanDocument& document, const std::filesystem::path& file) {
    emit documentClosing();
    state_ = {};
    state_.file = file;
    if (!file.empty())
        state_.saved = document;
    history_.clear();
    document_ = document;
    emit documentOpened();
    show(document);
    emit predictionChanged();
    emit validityChanged();
}

void Session::reset(const PlanDocument& document) {
    open(document, document.file());
    emit fileChanged();
}

void Session::resetUnsaved(const PlanDocument& document) {
    open(document, {});
    history_.resetClean();
    emit fileChanged();
}

void Session::reload(const PlanDocument& document) {
    // Pushed even if the plan is the same, since a model's config that it names may have changed too.
    history_.push(new Edit(*this, document, tr("Reload"), {}));
    markSaved(document);
}

void Session::markSaved(const PlanDocument& document) {
    state_.file = document.file();
    state_.saved = document;
    history_.setClean();
    emit fileChanged();
}

bool Session::fileChangedElsewhere() const {
    std::error_code ignored;
    if (!state_.saved || !std::filesystem::exists(state_.file, ignored))
        return false;
    try {
        return PlanDocument::open(state_.file) != *state_.saved;
    } catch (const InputError&) {
        return true;
    }
}

void Session::edit(const PlanDocument& document, const QString& description, const QString& typingKey) {
    if (document != document_)
        history_.push(new Edit(*this, document, description, typingKey));
}

void Session::saveAs(const std::filesystem::path& file) {
    const PlanDocument saved = document_.saveAs(file);
    const bool pathsMoved = saved != document_;
    document_ = saved;
    markSaved(saved);
    if (pathsMoved)
        show(saved);
}

void Session::selectSubject(SubjectId id) {
    state_.subjectWasPicked = true;
    if (std::exchange(state_.subject, id) == id)
        return;
    state_.moment.reset();
    emit subjectChanged();
}

void Session::selectMoment(std::optional<Moment> moment) {
    if (std::exchange(state_.moment, moment) != moment)
        emit momentChanged();
}

void Session::show(const PlanDocument& document) {
    document_ = document;
    job_.start(
        [this, document, predictor = predictor_, picked = state_.subject](const JobContext& job) {
            Plan plan = document.resolve();
            Prediction prediction = predictor(plan);
            // A timeline is computed on first use. Use the ones about to be shown here, off the UI thread.
            const SubjectId worst = worstSubject(prediction);
            for (const Subject& subject : subjectsOf(prediction))
                if ((subject.id == worst || subject.id == picked) && subject.timeline && !job.cancelled())
                    (void)subject.timeline->at(0);
            const Trial trial{document, std::move(plan), std::move(prediction)};
            job.post([this, trial] { accept(trial); });
            return advise(trial, [&job] { return job.cancelled(); });
        },
        [this](std::vector<Finding> findings) {
            state_.findings = std::move(findings);
            emit findingsChanged();
        },
        [this](const InputError& error) {
            state_.error = error;
            emit validityChanged();
        });
    emit documentChanged();
}

std::optional<Trial> Session::trial() const {
    if (!state_.predicted)
        return {};
    Trial trial{*state_.predicted, *state_.plan, *state_.prediction};
    trial.prediction.findings = state_.findings;
    return trial;
}

void Session::noteMeasurement(const std::string& title, Measurement measurement) {
    if (measurement)
        state_.measurements[title] = std::move(measurement);
    else
        state_.measurements.erase(title);
}

void Session::pinBaseline(std::optional<Trial> trial) {
    state_.baseline = trial ? std::make_shared<const Trial>(std::move(*trial)) : nullptr;
    emit baselineChanged();
}

void Session::compareWith(Trial trial) {
    if (!state_.baseline)
        return pinBaseline(std::move(trial));
    const auto isSame = [&](const Trial& other) { return other.document == trial.document; };
    if (isSame(*state_.baseline) || std::any_of(state_.compared.begin(), state_.compared.end(), isSame))
        return;
    state_.compared.push_back(std::move(trial));
    emit baselineChanged();
}

void Session::clearComparison() {
    state_.compared.clear();
    pinBaseline({});
}

std::vector<NamedTrial> Session::comparedPlans() const {
    std::vector<NamedTrial> plans;
    if (state_.baseline)
        plans.push_back(named(*state_.baseline));
    for (const Trial& other : state_.compared)
        plans.push_back(named(other));
    return plans;
}

void Session::accept(const Trial& trial) {
    const auto& [document, plan, prediction] = trial;
    state_.predicted = document;
    state_.findings = prediction.findings;
    const auto choices = state_.subject.isHost ? std::ssize(prediction.hosts) : std::ssize(prediction.devices);
    if (!state_.subjectWasPicked || state_.subject.index >= choices)
        state_.subject = worstSubject(prediction);
    state_.moment.reset();
    state_.error.reset();
    state_.plan = std::make_shared<const Plan>(plan);
    state_.prediction = std::make_shared<const Prediction>(prediction);
    emit predictionChanged();
    emit validityChanged();
}

std::string nameOfOpenPlan(const Trial& open, const std::vector<NamedTrial>& others) {
    const std::string name = named(open).name;
    const auto isNamesake = [&](const NamedTrial& other) { return other.name == name; };
    return std::any_of(others.begin(), others.end(), isNamesake) ? Session::tr("This plan").toStdString() : name;
}

} // namespace headroom::ui
