#include "ui/exchange/report_pdf.h"

#include "core/base/json_text.h"
#include "core/base/unicode.h"
#include "core/base/words.h"
#include "core/configs/embedded_plan.h"
#include "core/reports/charts.h"
#include "ui/widgets/text.h"

#include <QBuffer>
#include <QFontDatabase>
#include <QImage>
#include <QPainter>
#include <QPdfWriter>
#include <QSvgRenderer>
#include <QTextLayout>

#include <algorithm>
#include <numeric>

namespace headroom::ui {
namespace {

// Lengths are in the units of the charts' SVG, so a chart is exactly as wide as the page's text.
constexpr double pageWidth = chartWidth;
constexpr double footerHeight = 26;
constexpr double cellGap = 14;
constexpr QRgb paperInk = 0x1f2328;
constexpr QRgb paperMuted = 0x59636e;

QColor paperColour(std::string_view name) {
    return {toQt(name)};
}

QFont paperFont(int size, bool isBold = false, bool isFixed = false) {
    QFont font(isFixed ? "monospace" : "sans-serif");
    font.setStyleHint(isFixed ? QFont::Monospace : QFont::SansSerif);
    font.setPixelSize(size);
    font.setBold(isBold);
    font.setHintingPreference(QFont::PreferNoHinting);
    return font;
}

QStringList wrappedLines(std::string_view text, const QFont& font, double width) {
    QStringList lines;
    for (const std::string_view paragraph : linesOf(text)) {
        QTextLayout layout(toQt(printable(paragraph)), font);
        QTextOption option;
        option.setWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
        option.setUseDesignMetrics(true);
        layout.setTextOption(option);
        layout.beginLayout();
        for (QTextLine line = layout.createLine(); line.isValid(); line = layout.createLine()) {
            line.setLineWidth(width);
            lines << layout.text().mid(line.textStart(), line.textLength());
        }
        layout.endLayout();
    }
    return lines;
}

double leadingOf(const QFont& font) {
    return 1.42 * font.pixelSize();
}

double widthIn(const QFont& font, std::string_view text) {
    return QFontMetricsF(font).horizontalAdvance(toQt(text));
}

class PdfPages {
public:
    PdfPages(QPdfWriter& writer, const Report& report)
        : writer_(writer), painter_(&writer), report_(report),
          bottom_(pageWidth * writer.height() / writer.width() - footerHeight) {
        painter_.scale(writer.width() / pageWidth, writer.width() / pageWidth);
    }

    void draw() {
        flow(report_.title, paperFont(22, true), paperInk);
        flow(report_.subtitle, paperFont(11), paperMuted);
        y_ += 8;
        for (const ReportBlock& block : report_.blocks) {
            // A heading stays with its chart, and each plan of a comparison starts a page.
            const ReportBlock::Kind next = &block == &report_.blocks.back() ? block.kind : (&block + 1)->kind;
            drawBlock(block, next == ReportBlock::Kind::Verdict ? bottom_
                             : next == ReportBlock::Kind::Chart ? 350
                                                                : 130);
        }
        drawFooter();
    }

private:
    void put(const QString& line, double x, double y, const QFont& font, const QColor& colour) {
        painter_.setFont(font);
        painter_.setPen(colour);
        painter_.drawText(QPointF(x, y + 1.06 * font.pixelSize()), line);
    }

    void drawFooter() {
        const QFont font = paperFont(9);
        const std::string number = "Page " + std::to_string(page_);
        put(wrappedLines(report_.title, font, pageWidth - 80).value(0), 0, bottom_ + 13, font, paperMuted);
        put(toQt(number), pageWidth - widthIn(font, number) - 2, bottom_ + 13, font, paperMuted);
    }

    /// Starts a new page if this height does not fit on the current one. Returns whether it did.
    bool makeRoom(double height) {
        if (y_ + height <= bottom_ || y_ == 0)
            return false;
        drawFooter();
        writer_.newPage();
        ++page_;
        y_ = 0;
        return true;
    }

    void flow(std::string_view text, const QFont& font, const QColor& colour, const QColor& ground = {}) {
        const double margin = ground.isValid() ? 8 : 0;
        for (const QString& line : wrappedLines(text, font, pageWidth - 2 * margin)) {
            makeRoom(leadingOf(font));
            if (ground.isValid())
                painter_.fillRect(QRectF(0, y_, pageWidth, leadingOf(font) + 0.5), ground);
            put(line, margin, y_, font, colour);
            y_ += leadingOf(font);
        }
    }

    void drawHeading(const ReportBlock& block, double keptWith) {
        const bool isMain = block.kind == ReportBlock::Kind::Heading;
        y_ += makeRoom(keptWith) ? 0 : isMain ? 14 : 6;
        flow(block.text, paperFont(isMain ? 15 : 12, true), paperInk);
        if (isMain)
            painter_.fillRect(QRectF(0, y_ + 2, pageWidth, 0.7), QColor(0xc4cad1));
        y_ += isMain ? 10 : 4;
    }

    void drawVerdict(const ReportBlock& block) {
        const QFont font = paperFont(13);
        const QStringList lines = wrappedLines(block.text, font, pageWidth - 32);
        const double height = 48 + leadingOf(font) * static_cast<double>(lines.size());
        makeRoom(height);
        painter_.fillRect(QRectF(0, y_, pageWidth, height), paperColour(washOf(block.tone)));
        painter_.fillRect(QRectF(0, y_, 4, height), paperColour(inkOf(block.tone)));
        put(toQt(block.title), 16, y_ + 9, paperFont(19, true), paperColour(inkOf(block.tone)));
        for (int index = 0; index < lines.size(); ++index)
            put(lines[index], 16, y_ + 37 + index * leadingOf(font), font, paperInk);
        y_ += height + 12;
    }

    void drawFinding(const ReportBlock& block) {
        constexpr double indent = 76;
        const QFont font = paperFont(11);
        const QStringList message = wrappedLines(block.text, font, pageWidth - indent);
        const QStringList fix = wrappedLines(block.fix, font, pageWidth - indent);
        const double height =
            leadingOf(font) * static_cast<double>(message.size() + fix.size()) + (fix.isEmpty() ? 0 : 3);
        makeRoom(height);
        painter_.fillRect(QRectF(0, y_ + 1, 2.5, height - 1), paperColour(inkOf(block.tone)));
        put(toQt(block.title), 10, y_, paperFont(11, true), paperColour(inkOf(block.tone)));
        if (!fix.isEmpty())
            put(QStringLiteral("Fix"), 10, y_ + height - leadingOf(font) * static_cast<double>(fix.size()),
                paperFont(11, true), paperInk);
        const QStringList lines = message + fix;
        for (int index = 0; index < lines.size(); ++index)
            put(lines[index], indent, y_ + index * leadingOf(font) + (index < message.size() ? 0 : 3), font, paperInk);
        y_ += height + 10;
    }

    /// Number columns get their full width. Text columns share the rest, and the widest of them wrap.
    static std::vector<double> columnWidths(const ReportTable& table) {
        std::vector<double> widths(std::max(table.heading.size(), table.rows.empty() ? 0 : table.rows.front().size()));
        const auto measure = [&](const std::vector<std::string>& cells, const QFont& font) {
            for (std::size_t column = 0; column < cells.size(); ++column)
                widths[column] = std::max(widths[column], widthIn(font, cells[column]) + cellGap + 3 +
                                                              (column == 0 && !table.swatches.empty() ? 15 : 0));
        };
        measure(table.heading, paperFont(10, true));
        for (const auto& row : table.rows)
            measure(row, paperFont(10));
        const auto spare = [&] { return pageWidth - std::accumulate(widths.begin(), widths.end(), 0.0); };
        const auto wordsEnd = widths.begin() + static_cast<std::ptrdiff_t>(std::min(table.wordColumns, widths.size()));
        while (spare() < 0)
            *std::max_element(widths.begin(), wordsEnd) -= 2;
        const double share = spare() / static_cast<double>(widths.size());
        for (double& width : widths)
            width += table.heading.empty() ? std::min(share, 30.0) : share;
        widths.back() += spare();
        return widths;
    }

    /// Returns the row's height, and also draws the row if `isDrawn`.
    double drawRow(const ReportTable& table, const std::vector<double>& widths, const std::vector<std::string>& cells,
                   bool isDrawn) {
        const bool isHeading = &cells == &table.heading;
        const QFont font = paperFont(10, isHeading);
        double height = 0;
        double x = 0;
        for (std::size_t column = 0; column < cells.size(); x += widths[column++]) {
            const double indent = column == 0 && !isHeading && !table.swatches.empty() ? 15 : 0;
            if (indent > 0 && isDrawn)
                painter_.fillRect(QRectF(0, y_ + 5.5, 9, 9),
                                  paperColour(paperColourOf(table.swatches[&cells - table.rows.data()])));
            const QStringList lines = wrappedLines(cells[column], font, widths[column] - cellGap - indent);
            height = std::max(height, leadingOf(font) * static_cast<double>(lines.size()) + 6);
            for (int index = 0; index < lines.size() && isDrawn; ++index)
                put(lines[index],
                    column < table.wordColumns
                        ? x + indent
                        : x + widths[column] - QFontMetricsF(font).horizontalAdvance(lines[index]) - 2,
                    y_ + 3 + index * leadingOf(font), font,
                    isHeading || (column == 0 && table.heading.empty()) ? paperMuted : paperInk);
        }
        if (isDrawn && height > 0) {
            y_ += height;
            painter_.fillRect(QRectF(0, y_ - 0.3, pageWidth, 0.6), QColor(isHeading ? 0xaab1bb : 0xe1e4e8));
        }
        return height;
    }

    void drawTable(const ReportTable& table) {
        const std::vector<double> widths = columnWidths(table);
        double whole = drawRow(table, widths, table.heading, false);
        for (const auto& row : table.rows)
            whole += drawRow(table, widths, row, false);
        makeRoom(whole < 200 && !table.heading.empty() ? whole : 80); // a short table stays in one piece
        drawRow(table, widths, table.heading, true);
        for (const auto& row : table.rows) {
            if (makeRoom(drawRow(table, widths, row, false)))
                drawRow(table, widths, table.heading, true);
            drawRow(table, widths, row, true);
        }
        y_ += 12;
    }

    void drawChart(const std::string& svg) {
        QSvgRenderer renderer(QByteArray::fromStdString(svg));
        const double height = renderer.viewBoxF().height();
        makeRoom(height);
        painter_.setFont(paperFont(11));
        renderer.render(&painter_, QRectF(0, y_, pageWidth, height));
        y_ += height + 10;
    }

    void drawBlock(const ReportBlock& block, double keptWith) {
        using enum ReportBlock::Kind;
        switch (block.kind) {
        case Heading:
        case Subheading:
            return drawHeading(block, keptWith);
        case Verdict:
            return drawVerdict(block);
        case Finding:
            return drawFinding(block);
        case Table:
            return drawTable(block.table);
        case Chart:
            return drawChart(block.text);
        case Paragraph:
            flow(block.text, paperFont(11), paperInk);
            break;
        case Aside:
            flow(block.text, paperFont(10), paperMuted);
            break;
        case Listing:
            flow(block.text, paperFont(9, false, true), paperInk, paperColour(washOf(Tone::Plain)));
            break;
        case Plan:
            flow(replacedAll(compactJson(parseJson(block.text)), ",\"", ", \""), paperFont(8, false, true), paperInk,
                 paperColour(washOf(Tone::Plain)));
            break;
        }
        y_ += 8;
    }

    QPdfWriter& writer_;
    QPainter painter_;
    const Report& report_;
    double bottom_;
    double y_ = 0;
    int page_ = 1;
};

} // namespace

std::string reportPdf(const Report& report) {
    QBuffer buffer;
    buffer.open(QIODevice::WriteOnly);
    QPdfWriter writer(&buffer);
    writer.setPageLayout({QPageSize(QPageSize::A4), QPageLayout::Portrait, {18, 18, 18, 12}, QPageLayout::Millimeter});
    writer.setTitle(toQt(printable(report.title)));
    writer.setCreator(QStringLiteral("Headroom"));
    int plans = 0;
    for (const ReportBlock& block : report.blocks) {
        if (!block.plan)
            continue;
        if (++plans == 1)
            writer.setDocumentXmpMetadata(QByteArray::fromStdString(
                R"(<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about="" xmlns:headroom="urn:headroom:"><headroom:plan>)" +
                markedPlan(*block.plan) + "</headroom:plan></rdf:Description></rdf:RDF></x:xmpmeta>"));
        writer.addFileAttachment(QStringLiteral("plan-%1.json").arg(plans), QByteArray::fromStdString(block.text));
    }
    PdfPages(writer, report).draw();
    return buffer.data().toStdString();
}

std::string chartPng(const std::string& svg) {
    QSvgRenderer renderer(QByteArray::fromStdString(svg));
    QImage image(renderer.defaultSize() * 2, QImage::Format_RGB32);
    image.fill(Qt::white);
    QPainter painter(&image);
    renderer.render(&painter);
    painter.end();
    QBuffer buffer;
    image.save(&buffer, "PNG");
    return buffer.data().toStdString();
}

} // namespace headroom::ui
