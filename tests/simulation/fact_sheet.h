#pragma once

#include "core/base/json.h"
#include "core/prediction/prediction.h"

#include <string>

namespace headroom::test {

/// Llama-2-7B on a few tokens, so that its state is all but the whole of its memory.
class FactSheetRun {
public:
    static constexpr double parameters = 6'738'415'616;
    static constexpr double largestTensor = 32'000.0 * 4096;
    static constexpr double block = 202'383'360;

    /// `strategy` and `training` are JSON text.
    FactSheetRun(int gpus, const std::string& strategy, const std::string& training = "{}");

    /// These are in bytes, on rank 0 or its host.
    [[nodiscard]] double peak(Phase phase) const;
    [[nodiscard]] double endOf(Phase phase, Category category) const;
    /// Every tensor that is live as the phase ends.
    [[nodiscard]] double endOf(Phase phase) const;
    /// What one of the node's processes holds of a category as the phase ends.
    [[nodiscard]] double onHost(Phase phase, Category category) const;

    Prediction prediction;

private:
    int gpus_;
};

/// Eight tokens' activations come to 45 MB; the smallest term that these suites assert is a shard of 840 MB.
inline constexpr double activationSlack = 64e6;

#define COMPARE_BYTES(actual, expected)                                                                                \
    QVERIFY2(std::abs((actual) - (expected)) <= headroom::test::activationSlack,                                       \
             qPrintable(QString("%1 GB, not %2 GB").arg((actual) / 1e9).arg((expected) / 1e9)))

} // namespace headroom::test
