#include "core/plan/sharding/chunk_schedule.h"
#include "runtime/kernels/kernel_list.h"
#include "runtime/train/optimizer.h"
#include "runtime/train/strategies/strategy.h"

#include <utility>

namespace headroom::runtime {
namespace {

/// Gemini under static placement. A chunk's gradients overwrite its weights, which the masters then restore.
class GeminiStrategy : public Strategy, private ChunkSchedule {
public:
    explicit GeminiStrategy(Executor& executor)
        : Strategy(executor), ChunkSchedule(plan), type_(plan.training.weights), optimizer_(executor, true),
          chunks_(layout.chunks.size()) {}

    void load() override {}

    void setUp() override {
        for (const ParameterId parameter : allParameters)
            if (!model[parameter].trainable)
                executor.place(parameter, makeWeight(parameter, type_));
        for (int chunk = 0; chunk < std::ssize(chunks_); ++chunk) {
            Chunk& own = chunks_[chunk];
            own.weights.whole = zeros("gathered chunk", layout.chunks[chunk].size, type_, Category::Parameters);
            own.masters.whole =
                zeros("gathered chunk", layout.chunks[chunk].size, DType::Fp32, Category::MasterWeights);
            for (const ParameterId parameter : layout.chunks[chunk].parameters) {
                const Tensor weight = makeWeight(parameter, type_);
                executor.copy(slotOf(own.weights.whole, parameter), weight);
                executor.copy(slotOf(own.masters.whole, parameter),
                              copyOf(weight, "master weights", DType::Fp32, Category::Temporaries));
            }
            close(own.weights);
            close(own.masters);
            placeWeights(chunk);
        }
        for (int chunk = 0; chunk < std::ssize(chunks_); ++chunk) {
            move(chunks_[chunk].masters, optimizerIsOnHost[chunk]);
            optimizer_.add(realPart(chunk, chunks_[chunk].masters));
        }
    }

    void beforeMicroBatch() override { beginPass(std::exchange(isFirstPass_, false)); }

    void beforeForward(ModuleId module, Tensor& input) override {
        if (model[module].parameters.empty())
            return;
        acquire(module);
        input = onBackward(input, [this, module] { release(module); });
    }

    void afterForward(ModuleId module, Tensor& output) override {
        if (model[module].parameters.empty())
            return;
        release(module);
        output = onBackward(output, [this, module] { acquire(module); });
    }

    void onGradient(ParameterId parameter, Tensor gradient) override {
        const int chunk = layout.chunkOf[indexOf(parameter)];
        if (gemini.gradientsReuseChunks()) {
            executor.copy(slotOf(chunks_[chunk].weights.whole, parameter), gradient);
        } else {
            Tensor sum = slotOf(openTwin(chunk), parameter);
            accumulate(sum, gradient);
        }
        if (noteGradient(parameter))
            reduce(chunk);
    }

    void step() override {
        std::vector<Tensor> gradients;
        gradients.reserve(chunks_.size());
        for (int chunk = 0; chunk < std::ssize(chunks_); ++chunk)
            gradients.push_back(realPart(chunk, gradientsOf(chunk)));
        const double squares = std::exchange(squares_, 0);
        optimizer_.step(gradients, factorFor(layout.staysGathered ? squares : world.sum(squares)));
        for (Chunk& chunk : chunks_) {
            chunk.hasSums = false;
            chunk.awaitsUpload = !chunk.masters.current().isOnDevice();
            if (!chunk.awaitsUpload)
                executor.copy(chunk.weights.current(), chunk.masters.current());
        }
    }

private:
    /// One chunk of one kind: whole on the GPU, or a shard there or on the host.
    struct Held {
        [[nodiscard]] const Tensor& current() const { return whole ? whole : onGpu ? onGpu : onHost; }
        Tensor whole;
        Tensor onGpu;
        Tensor onHost; ///< pinned, it stays even while the data is elsewhere
    };
    struct Chunk {
        Held weights;
        Held masters;
        Held gradients;
        bool hasSums = false;
        bool awaitsUpload = false;
    };

    [[nodiscard]] Tensor slotOf(const Tensor& whole, ParameterId parameter) const {
        return whole.part(layout.offsetOf[indexOf(parameter)], elementsOf(parameter));
    }
    [[nodiscard]] Tensor realPart(int chunk, const Held& held) const {
        return held.current().part({}, layout.realPartOf(layout.chunks[chunk], static_cast<Rank>(world.member())));
    }
    Held& gradientsOf(int chunk) {
        return gemini.gradientsReuseChunks() ? chunks_[chunk].weights : chunks_[chunk].gradients;
    }

    void placeWeights(int chunk) {
        const Tensor& whole = chunks_[chunk].weights.whole;
        for (const ParameterId parameter : layout.chunks[chunk].parameters)
            executor.place(parameter, whole ? slotOf(whole, parameter) : Tensor());
    }

    void keepShard(Held& held) {
        held.onGpu =
            copyOf(world.partOf(held.whole), "shard of a chunk", held.whole.type, held.whole.memory().category);
        held.whole.reset();
    }

    void close(Held& held) {
        if (layout.staysGathered)
            return;
        keepShard(held);
        if (gemini.pinMemory)
            held.onHost =
                copyOf(held.onGpu, "shard of a chunk", held.onGpu.type, held.onGpu.memory().category, Side::Pinned);
        if (gemini.shardsStartOnHost())
            move(held, true);
    }

    void move(Held& held, bool toHost) {
        if (held.whole || toHost != static_cast<bool>(held.onGpu))
            return;
        const Tensor source = held.current();
        Tensor& target = toHost ? held.onHost : held.onGpu;
        if (!target)
            target = executor.flat("shard of a chunk", source.elements(), source.type, source.memory().category,
                                   !toHost            ? Side::Device
                                   : gemini.pinMemory ? Side::Pinned
                                                      : Side::Host);
        executor.copy(target, source);
        if (toHost)
            held.onGpu.reset();
        else if (!gemini.pinMemory)
            held.onHost.reset();
    }

    void gather(int chunk) override {
        Held& weights = chunks_[chunk].weights;
        if (weights.whole)
            return;
        if (std::exchange(chunks_[chunk].awaitsUpload, false)) {
            const Tensor uploaded =
                copyOf(chunks_[chunk].masters.current(), "updated shard", DType::Fp32, Category::MasterWeights);
            move(weights, false);
            executor.copy(weights.onGpu, uploaded);
        }
        move(weights, false);
        weights.whole = executor.flat("gathered chunk", layout.chunks[chunk].size, type_, Category::Parameters);
        executor.copy(world.partOf(weights.whole), weights.onGpu);
        world.allGather(weights.whole).wait();
        weights.onGpu.reset();
        placeWeights(chunk);
    }

    void scatter(int chunk) override {
        if (layout.staysGathered)
            return;
        keepShard(chunks_[chunk].weights);
        placeWeights(chunk);
    }

    void moveToHost(int chunk) override { move(chunks_[chunk].weights, true); }

    /// The whole of a chunk's twin for gradients, holding this rank's sums from earlier micro-batches.
    const Tensor& openTwin(int chunk) {
        Held& twin = chunks_[chunk].gradients;
        const bool hadSums = std::exchange(chunks_[chunk].hasSums, true);
        if (twin.whole) {
            if (!hadSums)
                executor.launch(twin.whole, {Fill{twin.whole}});
            return twin.whole;
        }
        const Tensor earlier = hadSums ? twin.current() : Tensor();
        twin.onGpu.reset();
        twin.whole = zeros("gathered chunk", layout.chunks[chunk].size, type_, Category::Gradients);
        if (earlier)
            executor.copy(world.partOf(twin.whole), earlier);
        return twin.whole;
    }

    void reduce(int chunk) {
        Held& gradients = gradientsOf(chunk);
        if (!layout.staysGathered) {
            gradients.onGpu = executor.flat("shard of a chunk", layout.shareOf(layout.chunks[chunk]), type_,
                                            gradients.whole.memory().category);
            world.reduceScatter(gradients.whole, gradients.onGpu).wait();
            gradients.whole.reset();
            placeWeights(chunk);
        } else if (atBoundary) {
            world.allReduce(gradients.whole).wait();
        }
        if (!gemini.gradientsReuseChunks())
            scatter(chunk);
        if (atBoundary)
            squares_ += squaresOf(gemini.clipsGradients ? copyOf(gradients.current(), "gradient in fp32, for its norm",
                                                                 DType::Fp32, Category::Temporaries)
                                                              .part({}, realPart(chunk, gradients).elements())
                                                        : realPart(chunk, gradients));
        move(gradients, optimizerIsOnHost[chunk]);
        move(chunks_[chunk].weights, optimizerIsOnHost[chunk]);
    }

    const DType type_;
    Optimizer optimizer_;
    std::vector<Chunk> chunks_;
    double squares_ = 0;
    bool isFirstPass_ = true;
};

} // namespace

StrategyMaker makerOf(StrategyTag<GeminiOptions> /*tag*/) {
    return [](Executor& executor) -> std::unique_ptr<Strategy> { return std::make_unique<GeminiStrategy>(executor); };
}

} // namespace headroom::runtime
