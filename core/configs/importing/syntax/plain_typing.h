#pragma once

#include <string>
#include <string_view>

namespace headroom {

/// A script with the quotes and double dashes that a web page or a word processor has typeset put back.
/// Comments, and prose between plain quotes, stay as they are.
std::string withPlainTyping(std::string_view script);

} // namespace headroom
