#include "core/evidence/logs/log_text.h"

#include "core/base/size_text.h"
#include "core/base/unicode.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace headroom::own_run {
namespace {

constexpr std::string_view numberCharacters = "0123456789.,";
constexpr std::pair<std::string_view, std::int64_t> printedUnits[] = {
    {"bytes", 1},    {"kib", 1 << 10}, {"mib", 1 << 20}, {"gib", 1 << 30}, {"tib", std::int64_t{1} << 40},
    {"kb", 1 << 10}, {"mb", 1 << 20},  {"gb", 1 << 30}};

/// Less "[rank3]:", "[2024-01-01 12:00:00]", "(worker pid=7)" or a quotation's ">".
std::string_view withoutPrefixes(std::string_view line) {
    for (;;) {
        line.remove_prefix(std::min(line.find_first_not_of(" \t>|:"), line.size()));
        const std::size_t end = line.substr(0, 64).find(line.starts_with('[') ? ']' : ')');
        const bool isPrefix = line.starts_with('[') ||
                              (line.starts_with('(') &&
                               line.substr(0, std::min<std::size_t>(end, 64)).find("pid=") != std::string_view::npos);
        if (!isPrefix || end == std::string_view::npos)
            return line;
        line.remove_prefix(end + 1);
    }
}

/// "1,024.50" has thousands, and "1,50" a decimal comma.
std::string withDecimalPoint(std::string_view number) {
    std::string digits(number);
    const std::size_t comma = digits.rfind(',');
    if (comma != std::string::npos && digits.find('.') == std::string::npos && digits.size() - comma != 4)
        digits[comma] = '.';
    std::erase(digits, ',');
    return digits;
}

} // namespace

std::string cleanLog(std::string_view bytes) {
    const std::string decoded = toUtf8(bytes);
    std::string text;
    text.reserve(decoded.size());
    for (std::string_view rest = decoded; !rest.empty();) {
        std::size_t length = 1;
        if (rest.starts_with("\x1b[")) {
            length = std::min(rest.find_first_not_of("0123456789;?", 2), rest.size() - 1) + 1;
        } else if (rest.starts_with("\u00a0") || rest.starts_with("\u202f")) {
            length = rest.starts_with("\u00a0") ? 2 : 3;
            text += ' ';
        } else if (!rest.starts_with("\r\n")) {
            text += rest.front() == '\r' ? '\n' : rest.front();
        }
        rest.remove_prefix(length);
    }
    return text;
}

std::vector<std::string_view> splitAt(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1))
        parts.push_back(text.substr(0, end));
    parts.push_back(text);
    return parts;
}

std::vector<std::string_view> wordsOf(std::string_view text) {
    std::vector<std::string_view> words;
    for (text = trimmed(text); !text.empty(); text = trimmed(text.substr(words.back().size())))
        words.push_back(text.substr(0, text.find_first_of(" \t")));
    return words;
}

std::string_view trimmed(std::string_view text) {
    const std::size_t first = text.find_first_not_of(" \t\"");
    return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(" \t\"") + 1 - first);
}

std::string squeezed(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const std::string_view line = text.substr(0, text.find('\n'));
        for (const char letter : withoutPrefixes(line))
            if (static_cast<unsigned char>(letter) > ' ' && static_cast<unsigned char>(letter) < 0x7f && letter != '|')
                result += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
        text.remove_prefix(std::min(line.size() + 1, text.size()));
    }
    return result;
}

std::optional<PrintedSize> leadingSize(std::string_view text) {
    const std::size_t length = std::min(text.substr(0, 32).find_first_not_of(numberCharacters), text.size());
    const std::string digits = withDecimalPoint(text.substr(0, length));
    const std::optional<double> number = parseNumber(digits);
    const std::size_t point = digits.find('.');
    const double lastPlace = std::pow(0.1, point == std::string::npos ? 0 : digits.size() - point - 1);
    for (const auto& [name, unit] : printedUnits) {
        const auto scale = static_cast<double>(unit);
        if (number && text.substr(length).starts_with(name) && *number * scale < 0x1p60)
            return PrintedSize{Bytes(std::llround(*number * scale)),
                               Bytes(std::llround(std::floor(lastPlace * scale / 2)))};
    }
    return {};
}

std::string_view textAfter(std::string_view text, std::string_view words) {
    const std::size_t place = text.find(words);
    return place == std::string_view::npos ? "" : text.substr(place + words.size());
}

std::optional<Bytes> sizeAfter(std::string_view text, std::string_view words) {
    const auto size = leadingSize(textAfter(text, words));
    return size ? std::optional(size->bytes) : std::nullopt;
}

std::optional<Bytes> sizeBefore(std::string_view text, std::string_view words) {
    const std::size_t end = text.find(words);
    if (end == std::string_view::npos)
        return {};
    for (const auto& [name, unit] : printedUnits) {
        if (!text.substr(0, end).ends_with(name))
            continue;
        const std::size_t start = text.substr(0, end - name.size()).find_last_not_of(numberCharacters) + 1;
        // The number may follow a full stop or a comma of the sentence.
        if (const auto size = leadingSize(text.substr(text.find_first_not_of(".,", start))))
            return size->bytes;
    }
    return {};
}

std::optional<std::int64_t> leadingInteger(std::string_view text) {
    std::int64_t value = 0;
    const bool isRead = std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
    return isRead && value >= 0 && value <= INT32_MAX ? std::optional(value) : std::nullopt;
}

} // namespace headroom::own_run
