#pragma once

#include "core/trace/ledger.h"

#include <memory>

namespace headroom {

/// An empty ledger with room for this many allocations. Where it can, it has the memory of one that is no longer
/// needed, since taking fresh pages from the system costs a quarter of a simulation. Safe to call from any thread.
Ledger spareLedger(std::size_t allocations);

/// Shares a finished ledger, whose memory becomes spare when its last reader lets go.
std::shared_ptr<const Ledger> sharedUntilSpare(Ledger ledger);

} // namespace headroom
