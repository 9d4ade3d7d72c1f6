// Prints the median processor seconds that reading and predicting a plan take inside a running program.

#include "core/base/error.h"
#include "core/engine/predict.h"
#include "core/plan/plan_document.h"
#include "tests/benchmarks/timing.h"

#include <fmt/core.h>

int main(int argc, char** argv) try {
    using namespace headroom;
    if (argc != 2)
        throw InputError({}, "usage: predict_benchmark PLAN");
    std::vector<double> seconds(21);
    for (double& taken : seconds)
        taken = benchmark::timed([&] { (void)predict(PlanDocument::open(argv[1]).resolve()); }).processor;
    fmt::print("{}\n", benchmark::medianOf(seconds));
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
}
