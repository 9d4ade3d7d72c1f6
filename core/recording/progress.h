#pragma once

#include <exception>
#include <functional>

namespace headroom::own_run {

/// Told the share of the work that is done, from 0 to 1. Returning false stops the work with Cancelled.
using ProgressHook = std::function<bool(double)>;

class Cancelled : public std::exception {
public:
    [[nodiscard]] const char* what() const noexcept override { return "cancelled"; }
};

inline void reportProgress(const ProgressHook& hook, double share) {
    if (hook && !hook(share))
        throw Cancelled();
}

/// The hook for a part of the work, which takes the whole from `from` to `to`.
inline ProgressHook partOf(const ProgressHook& whole, double from, double to) {
    return [whole, from, to](double share) { return !whole || whole(from + (to - from) * share); };
}

} // namespace headroom::own_run
