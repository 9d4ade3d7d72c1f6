#pragma once

#include "core/evidence/logs/run_log.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headroom::own_run {

/// UTF-8 with LF line ends and plain spaces, less terminal colours.
std::string cleanLog(std::string_view bytes);

std::vector<std::string_view> splitAt(std::string_view text, char separator);
std::vector<std::string_view> wordsOf(std::string_view text);
std::string_view trimmed(std::string_view text);

/// Lower-case ASCII without any white space, frames or launchers' line prefixes.
/// A message reads the same in this form wherever a terminal or an editor broke its lines.
std::string squeezed(std::string_view text);

/// These take squeezed text. Every unit is binary: PyTorch and DeepSpeed print nothing else, even as "GB".
std::optional<PrintedSize> leadingSize(std::string_view text);
std::optional<Bytes> sizeAfter(std::string_view text, std::string_view words);
std::optional<Bytes> sizeBefore(std::string_view text, std::string_view words);
std::optional<std::int64_t> leadingInteger(std::string_view text);
/// What follows the first occurrence; empty if there is none.
std::string_view textAfter(std::string_view text, std::string_view words);

} // namespace headroom::own_run
