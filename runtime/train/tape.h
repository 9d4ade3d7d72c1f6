#pragma once

#include "core/base/model_ids.h"
#include "runtime/train/tensor.h"

#include <array>
#include <functional>
#include <vector>

namespace headroom::runtime {

/// Where new tensors go and how they are labelled. A node's backward runs under the site of its forward.
struct Site {
    ModuleId module = ModuleId::None;
    int gpu = 0;
    Category category = Category::Temporaries;
};

/// What an operator's backward function reads and fills in.
struct Backward {
    std::array<Tensor, 3> incoming;
    std::array<bool, 3> needs{};
    std::array<Tensor, 3> outgoing; ///< by input; the tape casts each to its input's type

    [[nodiscard]] const Tensor& gradient() const { return incoming[0]; }
};

/// It holds the tensors that it needs, and so keeps them alive until it has run.
using BackwardFunction = std::function<void(Backward&)>;

/// The autograd graph of one micro-batch, run latest node first.
class Tape {
public:
    explicit Tape(Executor& executor);

    /// Gives the edge of the node's first output.
    Edge add(std::initializer_list<const Tensor*> inputs, BackwardFunction function);
    void send(Edge edge, Tensor gradient);
    /// Runs until the tape is empty. Nodes that are added meanwhile, as by a checkpoint, run next.
    void run();

private:
    struct Input {
        Edge edge;
        DType type = DType::Fp32;
    };
    struct Node {
        BackwardFunction function;
        std::array<Input, 3> inputs;
        std::array<Tensor, 3> gradients;
        Site site;
        bool isRebuilt = false;
    };
    struct Leaf {
        int usesLeft = 0;
        Tensor gradient;
    };

    void runLast();

    Executor& executor_;
    std::vector<Node> nodes_;
    std::vector<Leaf> leaves_;
    bool isRunning_ = false;
};

/// Whether an operator on these inputs goes on the tape. The first must be defined.
bool isRecorded(std::initializer_list<const Tensor*> inputs);
/// Puts an operator on the tape if it is to be recorded, and gives its result.
Tensor record(Tensor result, std::initializer_list<const Tensor*> inputs, BackwardFunction function);
/// A tensor for a backward function to hold, now counted as an activation; undefined if it is not needed.
Tensor kept(const Tensor& tensor, bool needed = true);
/// The same tensor, with an action that runs when its gradient is complete.
Tensor onBackward(const Tensor& tensor, std::function<void()> action);
/// Runs `body` keeping only its input and what it captures, and runs it again during the backward pass.
Tensor checkpoint(const Tensor& input, const std::function<Tensor(const Tensor&)>& body);

} // namespace headroom::runtime
