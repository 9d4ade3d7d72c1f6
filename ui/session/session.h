#pragma once

#include "core/engine/trial.h"
#include "core/whatif/explore/comparison.h"
#include "core/plan/plan_document.h"
#include "core/engine/predict.h"
#include "ui/session/background_job.h"
#include "ui/session/subject.h"

#include <QUndoStack>
#include <map>

namespace headroom::ui {

/// The open document: its plan, history and latest prediction, the selection, and what it is compared with.
/// Pages share nothing else.
class Session : public QObject {
    Q_OBJECT
public:
    using Predictor = std::function<Prediction(const Plan&)>;
    /// Compares a measurement with the plan that a report is about, and gives the text for the report: empty to stay
    /// out of it. Runs on another thread, so it must capture by value.
    using Measurement = std::function<std::string(const Trial&)>;

    explicit Session(Predictor predictor = predict, QObject* parent = nullptr);

    [[nodiscard]] const PlanDocument& document() const { return document_; }
    /// Where Save writes; empty for a plan that has never been saved.
    [[nodiscard]] const std::filesystem::path& file() const { return state_.file; }
    [[nodiscard]] QUndoStack& history() { return history_; }
    [[nodiscard]] bool isModified() const { return !history_.isClean(); }

    /// Whether the file now holds something else than when it was opened or saved here.
    [[nodiscard]] bool fileChangedElsewhere() const;
    /// What the file held when it was opened or saved here; nothing if there is no file.
    [[nodiscard]] const std::optional<PlanDocument>& saved() const { return state_.saved; }

    /// Closes the open document with all that belongs to it, and opens this one.
    void reset(const PlanDocument& document);
    /// The same for a plan that no file holds, such as an import. It counts as modified, and Save asks for a name.
    void resetUnsaved(const PlanDocument& document);
    /// Takes newer content of the file. It is still the same document, so its baseline and measurements stay.
    void reload(const PlanDocument& document);

    /// One step of history, named as in "Undo change micro batch".
    /// Successive edits with the same `typingKey` merge into one step, until endTyping().
    void edit(const PlanDocument& document, const QString& description, const QString& typingKey = {});
    void endTyping() { ++typingRun_; }

    /// If the file cannot be written, throws InputError and changes nothing.
    void saveAs(const std::filesystem::path& file);

    /// The last valid plan and its prediction; null until there is one. They are kept while the plan is invalid.
    [[nodiscard]] const std::shared_ptr<const Plan>& plan() const { return state_.plan; }
    [[nodiscard]] const std::shared_ptr<const Prediction>& prediction() const { return state_.prediction; }
    [[nodiscard]] const std::optional<InputError>& error() const { return state_.error; }
    /// These arrive later than the prediction, because each fix is simulated too.
    [[nodiscard]] const std::vector<Finding>& findings() const { return state_.findings; }
    /// The last valid document with its plan, prediction and findings; nothing until there is one.
    [[nodiscard]] std::optional<Trial> trial() const;
    /// Whether the prediction is that of the document as it stands.
    [[nodiscard]] bool isCurrent() const { return state_.prediction && !state_.error && state_.predicted == document_; }
    [[nodiscard]] bool isBusy() const { return job_.isRunning(); }

    /// What edits are measured against; null if nothing is pinned.
    [[nodiscard]] const std::shared_ptr<const Trial>& baseline() const { return state_.baseline; }
    void pinBaseline(std::optional<Trial> trial);
    /// Adds a plan to the comparison, unless it is there already. The first becomes the baseline.
    void compareWith(Trial trial);
    void clearComparison();
    /// What the open plan is compared with: the baseline, then the plans added to it.
    [[nodiscard]] std::vector<NamedTrial> comparedPlans() const;
    /// Whether the user is looking at the comparison, which is then what a report is about.
    [[nodiscard]] bool showsComparison() const { return state_.comparisonIsInView && state_.baseline; }
    void setComparisonInView(bool isInView) { state_.comparisonIsInView = isInView; }

    /// What reports include beside the open plan, by title.
    [[nodiscard]] const std::map<std::string, Measurement>& measurements() const { return state_.measurements; }
    /// An empty function removes the one with this title.
    void noteMeasurement(const std::string& title, Measurement measurement);

    /// The device or host that views show: the worst, until the user picks one. Needs a prediction.
    [[nodiscard]] Subject subject() const { return subjectOf(*state_.prediction, state_.subject); }
    void selectSubject(SubjectId id);

    /// The moment that views show; none means the peak.
    [[nodiscard]] std::optional<Moment> moment() const { return state_.moment; }
    void selectMoment(std::optional<Moment> moment);

signals:
    /// The document is about to be replaced, and is still whole.
    void documentClosing();
    /// Another document is open. Its prediction is still to come.
    void documentOpened();
    void documentChanged();
    void fileChanged();
    /// Also moves the selection to the new prediction's peak, with no further signal.
    void predictionChanged();
    /// After every answer, good or bad: error() is then up to date.
    void validityChanged();
    /// Also moves the moment to the peak, with no further signal.
    void subjectChanged();
    void momentChanged();
    void findingsChanged();
    /// Also when another plan joins or leaves the comparison.
    void baselineChanged();

private:
    class Edit;

    /// Replaced as a whole with each document. Keep whatever belongs to a document in here.
    struct DocumentState {
        std::filesystem::path file;
        std::optional<PlanDocument> saved;
        std::optional<PlanDocument> predicted; ///< the document that `plan` and `prediction` were made from
        std::shared_ptr<const Plan> plan;
        std::shared_ptr<const Prediction> prediction;
        std::vector<Finding> findings;
        std::optional<InputError> error;
        std::shared_ptr<const Trial> baseline;
        std::vector<Trial> compared;
        bool comparisonIsInView = false;
        std::map<std::string, Measurement> measurements;
        SubjectId subject;
        bool subjectWasPicked = false;
        std::optional<Moment> moment;
    };

    void open(const PlanDocument& document, const std::filesystem::path& file);
    void markSaved(const PlanDocument& document);
    void show(const PlanDocument& document);
    void accept(const Trial& trial);

    Predictor predictor_;
    PlanDocument document_;
    QUndoStack history_;
    int typingRun_ = 0;
    DocumentState state_;
    BackgroundJob job_;
};

/// What a comparison calls the open plan: its own name, or "This plan" if one of the others has that name.
std::string nameOfOpenPlan(const Trial& open, const std::vector<NamedTrial>& others);

} // namespace headroom::ui
