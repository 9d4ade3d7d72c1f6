#pragma once

#include <string_view>

namespace headroom {

/// Whether a key, flag or variable of this name holds a credential, as `hub_token` does and `pad_token` does not.
bool alwaysNamesSecret(std::string_view name);
/// Also true of names such as `key`, which hold a credential only if the value looks like one.
bool mayNameSecret(std::string_view name);

/// Whether the text has a long run of letters and digits, as keys that a service hands out do.
bool looksRandom(std::string_view value);
/// True of what stands where a credential could but is none: `true`, `null`, `<pad>` or a small number.
bool isHarmlessValue(std::string_view value);

} // namespace headroom
