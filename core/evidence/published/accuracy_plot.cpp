#include "core/evidence/published/accuracy_table.h"

#include <fmt/format.h>

#include <cmath>

namespace headroom {

std::string accuracySvg(const std::vector<PublishedRun>& runs) {
    constexpr double side = 480;
    constexpr double margin = 60;
    constexpr int lowestPower = -1;
    constexpr int highestPower = 8;
    const auto x = [](double gibibytes) {
        return margin + side * (std::log2(gibibytes) - lowestPower) / (highestPower - lowestPower);
    };
    const auto y = [&](double gibibytes) { return side + margin + 20 - x(gibibytes); };
    const double low = std::exp2(lowestPower);
    const double high = std::exp2(highestPower);

    std::string svg =
        fmt::format("<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{0}' font-family='sans-serif' "
                    "font-size='13' fill='#333'>\n<rect width='100%' height='100%' fill='white'/>\n",
                    side + margin + 30);
    for (int power = lowestPower; power <= highestPower; ++power) {
        const double tick = std::exp2(power);
        svg += fmt::format("<path d='M{0:.1f} {1:.1f}V{2:.1f}M{3:.1f} {4:.1f}H{5:.1f}' stroke='#e5e5e5'/><text "
                           "x='{0:.1f}' y='{1:.1f}' dy='18' text-anchor='middle'>{6}</text><text x='{3:.1f}' "
                           "y='{4:.1f}' dx='-8' dy='4' text-anchor='end'>{6}</text>\n",
                           x(tick), y(low), y(high), x(low), y(tick), x(high), tick);
    }
    svg += fmt::format(
        "<path d='M{} {}L{} {}' stroke='#888'/>\n<text x='{}' y='{}' text-anchor='middle'>Measured (GiB)</text>\n<text "
        "transform='translate(18 {}) rotate(-90)' text-anchor='middle'>Predicted (GiB)</text>\n",
        x(low), y(low), x(high), y(high), margin + side / 2, side + margin, 20 + side / 2);
    const std::pair<const char*, const char*> marks[] = {
        {"Parameters times bytes", "r='2' fill='#aaa'"},
        {"Peak allocated", "r='3.5' fill='#0072b2' fill-opacity='0.7'"},
        {"Peak reserved", "r='3.5' fill='none' stroke='#d55e00'"}};
    for (int series = 0; series < 3; ++series) {
        svg += fmt::format("<circle cx='{0}' cy='{1}' {2}/><text x='{0}' y='{1}' dx='12' dy='4'>{3}</text>\n",
                           margin + 20, 40 + 20 * series, marks[series].second, marks[series].first);
        for (const PublishedRun& run : runs) {
            const auto& figure = series == 2 ? run.reserved : run.allocated;
            if (!figure || !run.isScored())
                continue;
            const double predicted = ratio(series == 0 ? run.formula : figure->predicted, GiB);
            if (predicted >= low && predicted <= high)
                svg += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' {}/>\n", x(ratio(figure->measured, GiB)),
                                   y(predicted), marks[series].second);
        }
    }
    return svg + "</svg>\n";
}

} // namespace headroom
