#include "core/simulation/strategies/colossalai/gemini.h"

#include <algorithm>
#include <utility>

namespace headroom::sim {
namespace {

/// The first pass measures the GPU memory that is not in chunks. Later passes keep as many chunks on the GPU as fit
/// beside it.
/// Follows colossalai/zero/gemini/placement_policy.py: AutoPlacementPolicy.evict_tensors.
class AutoGeminiStrategy : public GeminiStrategy {
public:
    using GeminiStrategy::GeminiStrategy;

    void step() override {
        if (inFirstStep) {
            bringMastersBack();
            // The optimizer registers its moments with the chunk manager.
            for (int chunk = 0; chunk < std::ssize(memory); ++chunk)
                if (!optimizerIsOnHost[chunk])
                    momentsOnGpu_ += 2 * bytesOf(layout.realPartOf(layout.chunks[chunk], process.rank), DType::Fp32);
        }
        GeminiStrategy::step();
    }

private:
    [[nodiscard]] double capacity() const { return static_cast<double>(engine.gpu().capacity.count()); }
    [[nodiscard]] double bytesIn(int chunk) const {
        return static_cast<double>(bytesOf(layout.chunks[chunk].size, training.weights).count());
    }

    /// Brings the totals of what is on the GPU up to date with the ledger.
    void followLedger() {
        const Ledger& ledger = engine.ledger();
        for (; followed_ < ledger.events().size(); ++followed_) {
            const LedgerEvent& event = ledger.events()[followed_];
            if (event.allocation == AllocationId::None || ledger[event.allocation].place != Place::onGpu())
                continue;
            const Allocation& allocation = ledger[event.allocation];
            const Bytes change = event.kind == LedgerEvent::Kind::Allocate ? allocation.bytes : -allocation.bytes;
            live_ += change;
            if (allocation.role == engine.role && (allocation.name.is(wholeChunk) || allocation.name.is(chunkShard)))
                liveInChunks_ += change;
            mostInPeriod_ = std::max(mostInPeriod_, live_);
        }
    }

    void evict(const std::vector<int>& wanted) override {
        followLedger();
        const auto inChunks = static_cast<double>((liveInChunks_ + momentsOnGpu_).count());
        if (warmingUp && inFirstStep) {
            const auto highest = static_cast<double>(std::exchange(mostInPeriod_, live_).count());
            if (operation > 0) {
                others_.push_back(highest - inChunks);
                tracedPeak_ = std::max(tracedPeak_, highest);
            }
        }
        room_ =
            (warmingUp ? capacity() * (1 - gemini.warmUpNonModelRatio)
                       : capacity() * gemini.steadyCapacityRatio - others_[std::min(operation, others_.size() - 1)]) -
            inChunks;
        for (const int chunk : wanted)
            room_ -= bytesIn(chunk);
        std::vector<std::pair<std::size_t, int>> latestFirst;
        for (auto idle = idleChunks().begin(); room_ < 0 && idle != idleChunks().end(); ++idle)
            latestFirst.emplace_back(warmingUp ? 0 : nextUseOf(*idle), *idle);
        std::stable_sort(latestFirst.begin(), latestFirst.end(),
                         [](const auto& a, const auto& b) { return a.first > b.first; });
        for (std::size_t index = 0; room_ < 0 && index < latestFirst.size(); ++index) {
            const int chunk = latestFirst[index].second;
            shard(chunk);
            moveToHost(chunk);
            room_ += bytesIn(chunk);
        }
        if (room_ < 0 && !std::exchange(hasFailed_, true))
            process.findings.push_back({"gemini_layout_fails", Severity::Problem,
                                        "Gemini's auto placement cannot evict enough chunks to stay within its budget, "
                                        "and stops with \"Adjust layout failed\".",
                                        Bytes(static_cast<std::int64_t>(-room_)), true});
    }

    bool hasRoomToPrefetch(int chunk) override { return memory[chunk].weights.whole || (room_ -= bytesIn(chunk)) >= 0; }

    /// Follows colossalai/zero/gemini/gemini_optimizer.py: _maybe_move_fp32_params.
    void bringMastersBack() {
        constexpr double shardsPerMaster = 4;
        double room = gemini.marginRatio * (capacity() - tracedPeak_) / shardsPerMaster;
        for (int chunk = 0; gemini.masterWeights && chunk < std::ssize(memory); ++chunk) {
            const double size = 2 * bytesIn(chunk) / worldSize();
            if (size >= room)
                continue;
            room -= size;
            optimizerIsOnHost[chunk] = false;
            move(chunk, memory[chunk].masters, Category::MasterWeights, false);
            move(chunk, memory[chunk].weights, Category::Parameters, false);
        }
    }

    std::size_t followed_ = 0; ///< events of the ledger
    Bytes live_;
    Bytes liveInChunks_;
    Bytes momentsOnGpu_;
    Bytes mostInPeriod_;         ///< since the last operation
    std::vector<double> others_; ///< by operation: the peak outside chunks until the next one
    double tracedPeak_ = 0;
    double room_ = 0;
    bool hasFailed_ = false;
};

} // namespace

std::unique_ptr<Strategy> makeAutoGemini(Process& process) {
    return makeStrategy<AutoGeminiStrategy>(process);
}

} // namespace headroom::sim
