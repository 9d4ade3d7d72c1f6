#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// A byte order mark picks the encoding, and all else is UTF-8. Bytes that are not valid in it become U+FFFD.
std::string toUtf8(std::string_view bytes);

/// The same with LF line ends, for files that are parsed. Throws InputError, with the line, at a zero byte.
std::string decodeText(std::string_view bytes);

/// For each position in decodeText(bytes), and for its end, the position in `bytes` that it came from.
std::vector<std::size_t> byteOffsetsOfText(std::string_view bytes);

/// UTF-8 text in the encoding of `original`, without a byte order mark.
std::string encodedAs(std::string_view text, std::string_view original);

/// Safe for a terminal: control characters, direction overrides and stray bytes become escapes such as \u001b.
std::string printable(std::string_view text);

/// The characters in UTF-8 text.
std::size_t characterCount(std::string_view text);

/// At most `characters` characters, ending in an ellipsis if it was cut.
std::string shortened(std::string_view text, std::size_t characters);

} // namespace headroom
