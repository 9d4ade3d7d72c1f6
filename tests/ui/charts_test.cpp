#include "core/base/error.h"
#include "core/engine/trial.h"
#include "tests/support/suite.h"
#include "tests/ui/window_driver.h"
#include "ui/charts/timeline_chart.h"
#include "ui/charts/usage_bars.h"
#include "ui/theme/theme.h"
#include "ui/widgets/text.h"

#include <QSvgRenderer>
#include <nlohmann/json.hpp>
#include <qcustomplot.h>

using namespace headroom;
using namespace headroom::ui;
using test::smallPlan;
using test::WindowDriver;

namespace {

/// The height of each category's layer at a key, read back from plottables that all start at zero.
template <class Plottable>
Breakdown plottedAt(const Chart& chart, double key) {
    Breakdown plotted;
    for (const Category category : allCategories)
        for (int index = 0; index < chart.plot().plottableCount(); ++index) {
            const auto* layer = static_cast<Plottable*>(chart.plot().plottable(index));
            if (layer->name() != toQt(nameOf(category)))
                continue;
            for (const auto& point : *layer->data())
                if (point.key == key)
                    plotted[category] = Bytes(static_cast<std::int64_t>(point.value)) - plotted.total();
        }
    return plotted;
}

QPoint placeInPlot(const Chart& chart, double position) {
    return {qRound(chart.plot().xAxis->coordToPixel(position)), chart.height() / 2};
}

} // namespace

class ChartsTest : public QObject {
    Q_OBJECT
private slots:
    void barsShowTheCoresPeaks() {
        WindowDriver window;
        window.choose("training.checkpointing", R"("full")");
        const Prediction expected = predict(smallPlan().with("training.checkpointing", "full").resolve());
        QVERIFY(plottedAt<QCPBars>(window.get<UsageBars>(), 0) == expected.devices[0].atPeak);
        QVERIFY(plottedAt<QCPBars>(window.get<UsageBars>(), 1) == expected.hosts[0].atPeak);
    }

    void theTimelineShowsTheCoresRunAndItsPeak() {
        WindowDriver window;
        window.type("training.micro_batch", "5");
        const DevicePrediction expected = predict(smallPlan().with("training.micro_batch", 5).resolve()).devices[0];
        const auto& chart = window.get<TimelineChart>();
        Bytes highest;
        QVERIFY(chart.columns().size() > 100);
        for (const TimelineColumn& column : chart.columns()) {
            const Breakdown plotted = plottedAt<QCPGraph>(chart, column.left);
            QVERIFY(plotted == expected.timeline->at(column.point.moment).bytes);
            highest = std::max(highest, plotted.total());
        }
        QCOMPARE(highest, expected.peak.total);
    }

    void aShortPhaseKeepsItsRoom() {
        const PhaseScale scale({{Phase::Load, 0, 1},
                                {Phase::Setup, 1, 1},
                                {Phase::Backward, 1, 90'000},
                                {Phase::Optimizer, 90'000, 90'003}});
        QCOMPARE(scale.bands().size(), 3U);
        for (const PhaseScale::Band& band : scale.bands())
            QVERIFY(band.right - band.left >= 0.0999);
        for (const Moment moment : {0, 1, 45'678, 89'999, 90'000, 90'002})
            QCOMPARE(scale.momentAt(scale.middleOf(moment)), moment);
    }

    void aHugeHostLeavesTheCardReadable() {
        Prediction prediction = predict(smallPlan().with("cluster.host_memory", "1024GiB").resolve());
        UsageBars bars;
        bars.setPrediction(&prediction);
        QVERIFY(!bars.plot().xAxis2->visible());
        QVERIFY(bars.plot().xAxis->range().upper < coordinateOf(GiB * 45));

        prediction.hosts[0].peak = GiB * 900;
        bars.setPrediction(&prediction);
        QVERIFY(bars.plot().xAxis2->visible());
        QVERIFY(bars.plot().xAxis2->range().upper < coordinateOf(GiB * 45));
        bars.setAlwaysOneScale(true);
        QVERIFY(!bars.plot().xAxis2->visible());
        QVERIFY(bars.plot().xAxis->range().upper > coordinateOf(GiB * 1024));
    }

    void aBarSelectsItsTimeline() {
        WindowDriver window;
        auto& bars = window.get<UsageBars>();
        QTest::mouseClick(&bars, Qt::LeftButton, {}, bars.rowRect(1).center());
        const TimelinePoint last = window.get<TimelineChart>().columns().back().point;
        QVERIFY(last.bytes == window.session().prediction()->hosts[0].timeline->at(last.moment).bytes);
        window.type("training.micro_batch", "3");
        QVERIFY(window.session().subject().id.isHost);
        QTest::keyClick(&bars, Qt::Key_Up);
        QVERIFY(!window.session().subject().id.isHost);
    }

    void clicksAndKeysPickAMoment() {
        WindowDriver window;
        auto& chart = window.get<TimelineChart>();
        QTest::mouseClick(&chart, Qt::LeftButton, {}, placeInPlot(chart, 0.05));
        const Moment clicked = window.session().moment().value();
        QCOMPARE(chart.scale().bandOf(clicked).span.phase, Phase::Load);
        QTest::keyClick(&chart, Qt::Key_Right, Qt::ShiftModifier);
        QCOMPARE(window.session().moment(), clicked + 1);
        QTest::keyClick(&chart, Qt::Key_Right, Qt::ControlModifier);
        QCOMPARE(window.session().moment(), chart.scale().bands()[1].span.begin);
        QTest::keyClick(&chart, Qt::Key_P);
        QVERIFY(!window.session().moment());
    }

    void zoomReachesSingleAllocations() {
        WindowDriver window;
        auto& chart = window.get<TimelineChart>();
        const QPoint from = placeInPlot(chart, 0.6);
        const QPoint to = placeInPlot(chart, 0.8);
        QTest::mousePress(&chart, Qt::LeftButton, {}, from);
        QTest::mouseMove(&chart, to);
        QTest::mouseRelease(&chart, Qt::LeftButton, {}, to);
        QVERIFY(std::abs(chart.view().first - 0.6) < 0.005 && std::abs(chart.view().second - 0.8) < 0.005);
        chart.zoom(1e9);
        QVERIFY(chart.columns().size() > 1);
        QCOMPARE(chart.columns().back().point.moment - chart.columns().front().point.moment + 1,
                 std::ssize(chart.columns()));
        QTest::keyClick(&chart, Qt::Key_0);
        QCOMPARE(chart.view(), std::pair(0.0, 1.0));
    }

    void theBaselineIsDrawnWholeAndInView() {
        WindowDriver window;
        window.session().pinBaseline(Trial::of(smallPlan().with("training.micro_batch", 128)));
        const DevicePrediction other = window.session().baseline()->prediction.devices[0];
        auto& chart = window.get<TimelineChart>();
        bool found = false;
        QCOMPARE(chart.plot().graph()->name(), "overlay");
        QCOMPARE(chart.plot().graph()->getValueRange(found).upper, coordinateOf(other.peak.total));
        QVERIFY(chart.plot().yAxis->range().contains(coordinateOf(other.peak.total)));
    }

    void noColumnIsTooThinToDraw() {
        const auto timeline = predict(smallPlan().resolve()).devices[0].timeline;
        for (int count = 300; count < 320; ++count) {
            const auto columns = ui::sampleColumns(*timeline, ui::PhaseScale(timeline->spans()), 0, 1, count);
            QVERIFY(columns.size() > 10);
            for (std::size_t index = 1; index < columns.size(); ++index)
                QVERIFY((columns[index].left - columns[index - 1].left) * count > 0.999);
        }
    }

    void imagesFollowThemeAndStaleness() {
        WindowDriver window;
        auto& chart = window.get<TimelineChart>();
        const auto shows = [&chart](const QColor& colour) {
            const QImage image = chart.toImage(1);
            for (int y = 0; y < image.height(); ++y)
                if (image.pixelColor(image.width() / 2, y) == colour)
                    return true;
            return false;
        };
        for (const ThemeChoice choice : {ThemeChoice::Dark, ThemeChoice::Light}) {
            applyTheme(choice);
            window.settle();
            QVERIFY(shows(theme().surface) && shows(colourOf(Category::OptimizerState)));
        }
        window.type("training.micro_batch", "0");
        QVERIFY(!shows(colourOf(Category::OptimizerState)) && shows(colourOf(Category::OptimizerState, true)));
    }

    void savesPngAndSvg() {
        WindowDriver window;
        auto& chart = window.get<TimelineChart>();
        chart.save(window.path("chart.png"));
        chart.save(window.path("chart.svg"));
        QCOMPARE(QImage(window.path("chart.png")).size(), chart.size() * 2);
        QCOMPARE(QSvgRenderer(window.path("chart.svg")).viewBox().size(), chart.size());
        QVERIFY_THROWS_EXCEPTION(InputError, chart.save(window.path("no such folder/chart.png")));
    }
};

HEADROOM_SUITE(ChartsTest)
#include "charts_test.moc"
