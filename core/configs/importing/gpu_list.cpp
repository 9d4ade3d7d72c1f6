#include "core/configs/importing/gpu_list.h"

#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/size_text.h"
#include "core/base/spelling.h"
#include "core/base/words.h"
#include "core/plan/catalog/catalog.h"

#include <charconv>
#include <utility>

namespace headroom {
namespace {

/// The "8" of "8x…".
std::optional<std::int64_t> takeMultiplier(std::string_view& text) {
    std::int64_t count = 0;
    const auto result = std::from_chars(text.data(), text.data() + text.size(), count);
    const std::string_view rest = trimmed(text.substr(result.ptr - text.data()));
    if (result.ptr == text.data() || !rest.starts_with('x'))
        return {};
    if (result.ec != std::errc() || count < 1 || count > 1 << 20)
        throw InputError("--gpus", "a count must be from 1 to 1,048,576, unlike that of " + quoteJson(text));
    text = trimmed(rest.substr(1));
    return count;
}

Json cardNamed(std::string_view written) {
    const std::string name = joinedWith(splitAt(written, " _"), "-");
    if (findGpuPreset(name) != nullptr)
        return {{"preset", name}};
    if (parseSize(written) && !parseNumber(written))
        return {{"memory", written}};
    std::vector<std::string> names;
    std::vector<std::string> variants;
    for (const Gpu& gpu : gpuPresets()) {
        names.push_back(gpu.preset);
        if (gpu.preset.starts_with(name + "-"))
            variants.push_back(gpu.preset);
    }
    const std::string hint =
        variants.empty() ? didYouMean(name, names) : "; did you mean " + listAlternatives(variants) + "?";
    throw InputError(
        "--gpus", "unknown GPU " + quoteJson(written) +
                      (hint.empty() ? "; write 8xa100-80gb with a name from `headroom list gpus`, or 8x48GiB" : hint));
}

} // namespace

GpuList parseGpuList(const std::string& text) {
    GpuList list{Json::array()};
    for (const std::string& part : splitAt(replacedAll(replacedAll(lowerCase(text), "×", "x"), "*", "x"), "+,")) {
        std::string_view rest = trimmed(part);
        auto count = takeMultiplier(rest);
        if (const auto second = list.cards.empty() ? takeMultiplier(rest) : std::nullopt)
            list.nodes = std::exchange(count, second);
        list.hasCount = list.hasCount || count || !list.cards.empty();
        list.cards.push_back(cardNamed(rest));
        list.cards.back()["count"] = count.value_or(1);
    }
    if (list.cards.empty())
        throw InputError("--gpus", "must name the cards, as in 8xa100-80gb");
    return list;
}

} // namespace headroom
