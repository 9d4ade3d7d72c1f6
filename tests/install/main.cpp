#include "core/engine/trial.h"
#include "core/prediction/text/headline.h"

#include <iostream>

int main() {
    const auto plan = headroom::PlanDocument::parse(
        R"({"model": {"preset": "llama-3-8b"}, "cluster": {"gpus": [{"preset": "t4"}]}})");
    std::cout << headroom::headline(headroom::Trial::of(plan).prediction) << '\n';
}
