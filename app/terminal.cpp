#include "app/terminal.h"

#include "core/base/json_text.h"
#include "core/base/secrets.h"
#include "core/base/unicode.h"

#include <nlohmann/json.hpp>

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace headroom {
namespace {

void printSafely(std::string_view text) {
    std::string safe;
    for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
        safe.append(printable(text.substr(0, end))).push_back('\n');
    safe += printable(text);
    if (std::fwrite(safe.data(), 1, safe.size(), stdout) != safe.size() || std::fflush(stdout) != 0)
        throw std::system_error(errno, std::generic_category(), "the output cannot be written");
}

} // namespace

void printText(std::string_view text) {
    printSafely(withSecretsHidden(text));
}

void printJson(const Json& json) {
    // The escapes that printable() writes are JSON's own, so the values stay the same.
    printSafely(formatJson(jsonWithSecretsHidden(json)));
}

void printMessage(std::string_view message) {
    std::fprintf(stderr, "headroom: %s\n", printable(message).c_str());
}

} // namespace headroom
