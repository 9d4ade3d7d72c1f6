#pragma once

#include "core/whatif/explore/search.h"

namespace headroom {

/// "Switch to FSDP2; use the fused loss", or "No change".
std::string changesText(const Candidate& candidate);

/// "The mathematics stays the same.", or the changes that alter it and how.
std::string mathematicsText(const Candidate& candidate);

/// "4 × A100 40GB".
std::string hardwareText(const Candidate& candidate);

/// "2.4 s", to two figures, as suits a rough time.
std::string secondsText(double seconds);

/// "12,000 tokens/s".
std::string throughputText(const StepTime& time);

/// "Roughly 2.4 s a step: compute 1.2 s, collectives 0.30 s, …".
std::string stepTimeText(const StepTime& time);

/// "global batch and model".
std::string locksText(const std::vector<Lock>& locks);

/// A search's answer in a sentence or two.
std::string fittingAnswer(const SearchResult& result);
/// The candidates must be ranked.
std::string hardwareAnswer(const std::vector<Candidate>& candidates);

/// What `headroom search` prints. Only the short list, unless `showsAll`.
std::string fittingText(const SearchResult& result, bool showsAll);
std::string hardwareSearchText(const SearchResult& result, const Prices& prices, bool showsAll);

/// What `headroom search --json` prints. Scripts depend on it: add keys, but never rename one.
Json searchJson(const SearchResult& result, const Prices& prices, bool showsAll);

} // namespace headroom
