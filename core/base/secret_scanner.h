#pragma once

#include <string_view>
#include <vector>

namespace headroom {

/// The credentials in a script, a config, a log or a sentence, as views into `text`. They may overlap.
std::vector<std::string_view> scanForSecrets(std::string_view text);

} // namespace headroom
