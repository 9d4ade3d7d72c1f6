#include "core/base/unicode.h"

#include "core/base/error.h"
#include "core/base/words.h"

#include <fmt/core.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include <algorithm>

namespace headroom {
namespace {

struct Encoding {
    const char* name;
    std::int32_t markLength;
};

Encoding encodingOf(std::string_view bytes) {
    UErrorCode status = U_ZERO_ERROR;
    std::int32_t length = 0;
    const char* name = ucnv_detectUnicodeSignature(bytes.data(), std::ssize(bytes), &length, &status);
    return {name != nullptr ? name : "UTF-8", length};
}

bool isContinuation(char byte) {
    return U8_IS_TRAIL(byte);
}

bool controlsTerminal(UChar32 code) {
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

} // namespace

std::string toUtf8(std::string_view bytes) {
    const Encoding encoding = encodingOf(bytes);
    bytes.remove_prefix(encoding.markLength);
    std::string text;
    icu::UnicodeString(bytes.data(), static_cast<std::int32_t>(bytes.size()), encoding.name).toUTF8String(text);
    return text;
}

std::string decodeText(std::string_view bytes) {
    std::string text = replacedAll(toUtf8(bytes), "\r\n", "\n");
    std::replace(text.begin(), text.end(), '\r', '\n');
    if (const auto zero = std::find(text.begin(), text.end(), '\0'); zero != text.end())
        throw InputError({}, fmt::format("line {} holds a zero byte, so this is not text, or is UTF-16 without a byte "
                                         "order mark; save the file as UTF-8",
                                         std::count(text.begin(), zero, '\n') + 1));
    return text;
}

std::vector<std::size_t> byteOffsetsOfText(std::string_view bytes) {
    const Encoding encoding = encodingOf(bytes);
    UErrorCode status = U_ZERO_ERROR;
    const icu::LocalUConverterPointer converter(ucnv_open(encoding.name, &status));
    std::u16string units(2 * bytes.size(), u'\0');
    std::vector<std::int32_t> unitOffsets(units.size());
    char16_t* end = units.data();
    const char* source = bytes.data() + encoding.markLength;
    ucnv_toUnicode(converter.getAlias(), &end, units.data() + units.size(), &source, bytes.data() + bytes.size(),
                   unitOffsets.data(), 1, &status);
    units.resize(end - units.data());

    std::vector<std::size_t> offsets;
    for (std::size_t index = 0; index < units.size(); ++index) {
        const char16_t unit = units[index];
        const bool endsCrLf = unit == u'\n' && index > 0 && units[index - 1] == u'\r';
        const int utf8Length = U16_IS_SURROGATE(unit) ? 2 : U8_LENGTH(unit); // a pair of surrogates takes four
        offsets.insert(offsets.end(), endsCrLf ? 0 : utf8Length, encoding.markLength + unitOffsets[index]);
    }
    offsets.push_back(bytes.size());
    return offsets;
}

std::string encodedAs(std::string_view text, std::string_view original) {
    const icu::UnicodeString units = icu::UnicodeString::fromUTF8(text);
    const char* name = encodingOf(original).name;
    std::string bytes(units.extract(0, units.length(), nullptr, 0, name), '\0');
    units.extract(0, units.length(), bytes.data(), bytes.size(), name);
    return bytes;
}

std::string printable(std::string_view text) {
    std::string safe;
    for (std::size_t next = 0; next < text.size();) {
        const std::size_t start = next;
        UChar32 code = 0;
        U8_NEXT(text, next, text.size(), code);
        if (code < 0) {
            safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[start]));
            next = start + 1;
        } else if (controlsTerminal(code)) {
            safe += fmt::format("\\u{:04x}", code);
        } else {
            safe += text.substr(start, next - start);
        }
    }
    return safe;
}

std::size_t characterCount(std::string_view text) {
    return text.size() - std::count_if(text.begin(), text.end(), isContinuation);
}

std::string shortened(std::string_view text, std::size_t characters) {
    if (characterCount(text) <= characters)
        return std::string(text);
    std::size_t end = 0;
    for (std::size_t seen = 0; isContinuation(text[end]) || ++seen < characters;)
        ++end;
    return std::string(text.substr(0, end)) + "…";
}

} // namespace headroom
