#include "core/probe/progress_line.h"

#include "core/base/format.h"
#include "core/base/platform/this_process.h"
#include "core/base/spelling.h"

#include <fmt/core.h>

#include <cstdio>
#include <utility>

namespace headroom {

std::string describeProgress(const Progress& progress, int steps, std::optional<double> loss) {
    return fmt::format("Step {} of {}: {}{}, peak {}", std::min(progress.step + 1, steps), steps,
                       lowerCase(labelOf(progress.phase)), loss ? fmt::format(", loss {:.3f}", *loss) : "",
                       formatBytes(progress.peakTensor));
}

void ProgressLine::show(const Progress& progress) {
    loss_ = progress.loss ? progress.loss : loss_;
    isShown_ = standardErrorIsTerminal();
    if (isShown_)
        fmt::print(stderr, "\r{}\033[K", describeProgress(progress, steps_, loss_));
}

void ProgressLine::clear() {
    if (std::exchange(isShown_, false))
        std::fputs("\r\033[K", stderr);
}

} // namespace headroom
