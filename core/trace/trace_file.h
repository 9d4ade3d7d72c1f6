#pragma once

#include "core/base/json.h"
#include "core/trace/trace.h"

#include <filesystem>

/// The file is described in docs/traces.md.
namespace headroom {

inline constexpr int traceFormat = 1;
inline constexpr Bytes largestTraceFile = 512 * MiB;
/// The key that tells a trace from any other JSON.
inline constexpr const char* traceMark = "headroom_trace";

std::string traceText(const Trace& trace);
/// Atomic. Throws InputError, also if the file would be too large to open again.
void saveTrace(const Trace& trace, const std::filesystem::path& file);

/// By its first bytes. Neither throws.
bool startsLikeTrace(std::string_view bytes);
bool looksLikeTrace(const std::filesystem::path& file);

/// These check all that a prediction relies on. They throw InputError naming the key and the cause.
Trace parseTrace(std::string_view text);
Trace traceFromJson(const Json& json);
Trace openTrace(const std::filesystem::path& file);

} // namespace headroom
