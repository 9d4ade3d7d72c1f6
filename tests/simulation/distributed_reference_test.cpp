#include "core/prediction/usage.h"
#include "core/simulation/simulate.h"
#include "core/trace/caching_allocator.h"
#include "tests/support/reference_cases.h"
#include "tests/support/suite.h"

#include <algorithm>
#include <cmath>

using namespace headroom;

/// Holds the simulation to traces of real DeepSpeed and DDP, made by tests/tools/trace_distributed.py.
class DistributedReferenceTest : public QObject {
    Q_OBJECT

    static constexpr double tolerance = 0.03;

    /// One process's tensors on its GPU or on the host, before any allocator has its say.
    static ByPhase<Bytes> tensorPeaks(const Ledger& ledger, bool onGpu) {
        ByPhase<Bytes> peaks;
        Usage usage;
        for (const LedgerEvent& event : ledger.events()) {
            if (event.allocation != AllocationId::None &&
                (ledger[event.allocation].place.memory == Memory::Gpu) == onGpu)
                isRelease(event) ? usage.remove(ledger[event.allocation]) : usage.add(ledger[event.allocation]);
            peaks[event.phase] = std::max(peaks[event.phase], usage.tensor);
        }
        return peaks;
    }

    static Bytes tracedPeak(const Json& reference, const std::vector<Rank>& ranks, const char* place, Phase phase) {
        Bytes peak;
        for (const Rank rank : ranks)
            peak = std::max(peak, Bytes(reference["expected"][indexOf(rank)][place][std::string(nameOf(phase))]));
        return peak;
    }

    std::vector<double> errors_;

private slots:
    void matchesEachPhase_data() {
        QTest::addColumn<QString>("line");
        for (const Json& reference : test::referenceCases("distributed.jsonl"))
            QTest::newRow(reference["name"].get<std::string>().c_str()) << QString::fromStdString(reference.dump());
    }

    void matchesEachPhase() {
        QFETCH(QString, line);
        const Json reference = Json::parse(line.toStdString());
        QStringList misses;
        for (const ProcessTrace& run : simulate(test::planOf(reference["plan"])).processes) {
            for (const char* place : {"gpu", "host"}) {
                const ByPhase<Bytes> simulated = tensorPeaks(*run.ledger, place == std::string_view("gpu"));
                for (const Phase phase :
                     {Phase::Load, Phase::Setup, Phase::FirstStep, Phase::Forward, Phase::Backward, Phase::Optimizer}) {
                    const Bytes traced = tracedPeak(reference, run.ranks, place, phase);
                    // A host with none of the model on it still holds a few scalars and lists of module numbers.
                    if (std::max(traced, simulated[phase]) < 4 * KiB)
                        continue;
                    const double error = test::relativeError(simulated[phase], traced);
                    errors_.push_back(std::abs(error));
                    if (!(std::abs(error) <= tolerance))
                        misses << QString::asprintf("rank %d, %s, %s: %+.1f%% (%+lld bytes)",
                                                    indexOf(run.ranks.front()), place, nameOf(phase).data(),
                                                    100 * error,
                                                    static_cast<long long>((simulated[phase] - traced).count()));
                }
            }
        }
        QVERIFY2(misses.isEmpty(), qPrintable(misses.join("; ")));
    }

    void cleanupTestCase() {
        std::sort(errors_.begin(), errors_.end());
        if (!errors_.empty())
            qInfo("%zu figures, %td exact, median error %.4f%%, worst %.4f%%", errors_.size(),
                  std::count(errors_.begin(), errors_.end(), 0.0), 100 * errors_[errors_.size() / 2],
                  100 * errors_.back());
    }
};

HEADROOM_SUITE(DistributedReferenceTest)
#include "distributed_reference_test.moc"
