#include "core/trace/caching_allocator.h"
#include "core/trace/pinned_allocator.h"
#include "tests/support/suite.h"

#include <map>
#include <random>

using namespace headroom;

namespace {

CachingAllocator allocatorWith(Bytes limit = 80 * GiB, const AllocatorOptions& options = {}) {
    return {options, limit, limit};
}

constexpr AllocatorOptions expandableOptions{.expandableSegments = true};
constexpr AllocatorOptions splitBelow100{.maxSplitSize = 100 * MiB};

} // namespace

class CachingAllocatorTest : public QObject {
    Q_OBJECT
private slots:
    void sizesBlocksAndSegments_data() {
        QTest::addColumn<qint64>("request");
        QTest::addColumn<qint64>("allocated");
        QTest::addColumn<qint64>("reserved");
        const qint64 mib = MiB.count();
        QTest::newRow("empty") << qint64(0) << qint64(0) << qint64(0);
        QTest::newRow("one byte") << qint64(1) << qint64(512) << 2 * mib;
        QTest::newRow("largest small") << mib << mib << 2 * mib;
        QTest::newRow("smallest large") << mib + 1 << mib + 512 << 20 * mib;
        QTest::newRow("under 10 MiB") << 10 * mib - 512 << 10 * mib - 512 << 20 * mib;
        QTest::newRow("rounds to 10 MiB") << 10 * mib - 1 << 10 * mib << 10 * mib;
        QTest::newRow("a rest of 1 MiB stays") << 11 * mib << 12 * mib << 12 * mib;
        QTest::newRow("a larger rest is split") << 11 * mib - 512 << 11 * mib - 512 << 12 * mib;
    }
    void sizesBlocksAndSegments() {
        QFETCH(qint64, request);
        CachingAllocator allocator = allocatorWith();
        const BlockId block = allocator.allocate(Bytes(request));
        QTEST(qint64(allocator.allocated().count()), "allocated");
        QTEST(qint64(allocator.reserved().count()), "reserved");
        allocator.free(block);
        QCOMPARE(allocator.allocated(), Bytes());
        QTEST(qint64(allocator.reserved().count()), "reserved");
    }

    void poolsAndStreamsDoNotLend() {
        CachingAllocator allocator = allocatorWith();
        allocator.free(allocator.allocate(40 * MiB));
        allocator.allocate(KiB);
        QCOMPARE(allocator.reserved(), 42 * MiB);
        allocator.allocate(40 * MiB, 1);
        QCOMPARE(allocator.reserved(), 82 * MiB);
        allocator.allocate(40 * MiB, 0);
        QCOMPARE(allocator.reserved(), 82 * MiB);
    }

    void takesTheLowEndOfTheSmallestFit() {
        CachingAllocator allocator = allocatorWith();
        const BlockId large = allocator.allocate(100 * MiB);
        const BlockId small = allocator.allocate(40 * MiB);
        const std::int64_t address = allocator.addressOf(small);
        allocator.free(large);
        allocator.free(small);
        QCOMPARE(allocator.addressOf(allocator.allocate(30 * MiB)), address);
    }

    void mergesWithinASegmentOnly() {
        CachingAllocator allocator = allocatorWith();
        allocator.free(allocator.allocate(90 * MiB));
        const BlockId thirds[] = {allocator.allocate(30 * MiB), allocator.allocate(30 * MiB),
                                  allocator.allocate(30 * MiB)};
        const BlockId apart = allocator.allocate(30 * MiB);
        for (const BlockId block : {thirds[0], thirds[2], thirds[1], apart})
            allocator.free(block);
        allocator.free(allocator.allocate(90 * MiB));
        QCOMPARE(allocator.reserved(), 120 * MiB);
        allocator.allocate(120 * MiB);
        QCOMPARE(allocator.reserved(), 240 * MiB);
    }

    void aBlockInUseWaitsForItsStream() {
        CachingAllocator allocator = allocatorWith();
        allocator.freeInUse(allocator.allocate(40 * MiB));
        QCOMPARE(allocator.allocated(), Bytes());
        allocator.allocate(40 * MiB);
        QCOMPARE(allocator.reserved(), 80 * MiB);
        allocator.synchronize();
        allocator.allocate(40 * MiB);
        QCOMPARE(allocator.reserved(), 80 * MiB);
    }

    void emptyCacheKeepsSegmentsThatHoldAnything() {
        CachingAllocator allocator = allocatorWith();
        allocator.free(allocator.allocate(100 * MiB));
        allocator.allocate(2 * MiB);
        allocator.freeInUse(allocator.allocate(200 * MiB, 1));
        allocator.free(allocator.allocate(KiB));
        allocator.emptyCache();
        QCOMPARE(allocator.reserved(), 100 * MiB);
    }

    void releasesItsCacheBeforeFailing() {
        CachingAllocator allocator = allocatorWith(100 * MiB);
        allocator.free(allocator.allocate(40 * MiB));
        allocator.freeInUse(allocator.allocate(40 * MiB, 1));
        allocator.allocate(90 * MiB);
        QCOMPARE(allocator.reserved(), 90 * MiB);
        QCOMPARE(allocator.retries(), 1);
        QCOMPARE(allocator.failures(), 0);
        QCOMPARE(allocator.leastSpareAfterRetry(), std::optional(10 * MiB));
    }

    void failsOnFragmentationAndCarriesOn() {
        CachingAllocator allocator = allocatorWith(100 * MiB);
        allocator.free(allocator.allocate(60 * MiB));
        allocator.allocate(2 * MiB);
        const BlockId failed = allocator.allocate(60 * MiB);
        QCOMPARE(allocator.failures(), 1);
        QCOMPARE(allocator.reserved(), 120 * MiB);
        allocator.free(failed);
        allocator.allocate(70 * MiB);
        QCOMPARE(allocator.peakReserved(), 130 * MiB);
    }

    void maxSplitSizeKeepsLargeBlocksWhole() {
        CachingAllocator allocator = allocatorWith(GiB, splitBelow100);
        allocator.free(allocator.allocate(200 * MiB));
        allocator.allocate(50 * MiB);
        QCOMPARE(allocator.reserved(), 250 * MiB);
        allocator.allocate(180 * MiB);
        QCOMPARE(allocator.reserved(), 430 * MiB);
        QCOMPARE(allocator.sizeOf(allocator.allocate(182 * MiB)), 200 * MiB);
    }

    void maxSplitSizeReleasesOnlyWhatIsNeeded() {
        CachingAllocator allocator = allocatorWith(600 * MiB, splitBelow100);
        for (const int size : {40, 120, 160, 240})
            allocator.free(allocator.allocate(size * MiB));
        allocator.allocate(80 * MiB);
        QCOMPARE(allocator.reserved(), (40 + 160 + 240 + 80) * MiB);
        allocator.allocate(300 * MiB);
        QCOMPARE(allocator.reserved(), (40 + 80 + 300) * MiB);
        QCOMPARE(allocator.retries(), 0);
    }

    void expandableSegmentsGrowInPlace() {
        CachingAllocator allocator = allocatorWith(GiB, expandableOptions);
        allocator.allocate(KiB);
        allocator.free(allocator.allocate(50 * MiB));
        QCOMPARE(allocator.reserved(), 62 * MiB);
        allocator.allocate(99 * MiB + Bytes(512));
        QCOMPARE(allocator.reserved(), 102 * MiB);
        QCOMPARE(allocator.allocated(), 99 * MiB + Bytes(1536));
    }

    void expandableSegmentsSpareTheGrowingEnd() {
        CachingAllocator allocator = allocatorWith(GiB, expandableOptions);
        const BlockId first = allocator.allocate(50 * MiB);
        const std::int64_t address = allocator.addressOf(first);
        allocator.allocate(20 * MiB);
        allocator.free(first);
        QCOMPARE(allocator.addressOf(allocator.allocate(5 * MiB)), address);
    }

    void expandableSegmentsUnmapAndRefillTheirMiddle() {
        CachingAllocator allocator = allocatorWith(GiB, expandableOptions);
        allocator.allocate(10 * MiB);
        const BlockId middle = allocator.allocate(80 * MiB);
        const std::int64_t address = allocator.addressOf(middle);
        allocator.allocate(10 * MiB);
        allocator.free(middle);
        allocator.emptyCache();
        QCOMPARE(allocator.reserved(), 40 * MiB);
        QCOMPARE(allocator.addressOf(allocator.allocate(45 * MiB)), address);
        QCOMPARE(allocator.reserved(), 80 * MiB);
    }

    void blocksNeverOverlapAndAllComesBack_data() {
        QTest::addColumn<bool>("expandable");
        QTest::addColumn<bool>("limitsSplits");
        QTest::newRow("default") << false << false;
        QTest::newRow("max_split_size_mb") << false << true;
        QTest::newRow("expandable") << true << false;
        QTest::newRow("both") << true << true;
    }
    void blocksNeverOverlapAndAllComesBack() {
        QFETCH(bool, expandable);
        QFETCH(bool, limitsSplits);
        CachingAllocator allocator =
            allocatorWith(GiB, {expandable, limitsSplits ? splitBelow100.maxSplitSize : std::nullopt});
        std::mt19937_64 random(7);
        std::map<std::int64_t, BlockId> live;
        for (int step = 0; step < 20000; ++step) {
            if (random() % 100 < live.size()) {
                const auto victim = std::next(live.begin(), static_cast<int>(random() % live.size()));
                random() % 8 == 0 ? allocator.freeInUse(victim->second) : allocator.free(victim->second);
                live.erase(victim);
                continue;
            }
            const Bytes request(1 + static_cast<std::int64_t>(random() % (std::uint64_t{1} << (10 + random() % 20))));
            const BlockId block = allocator.allocate(request, static_cast<int>(random() % 2));
            const auto [entry, isNew] = live.emplace(allocator.addressOf(block), block);
            const auto endOf = [&](auto at) { return at->first + allocator.sizeOf(at->second).count(); };
            QVERIFY(isNew && allocator.sizeOf(block) >= request && allocator.allocated() <= allocator.reserved());
            QVERIFY(entry == live.begin() || endOf(std::prev(entry)) <= entry->first);
            QVERIFY(std::next(entry) == live.end() || endOf(entry) <= std::next(entry)->first);
        }
        QVERIFY(allocator.failures() > 0);
        for (const auto& [address, block] : live)
            allocator.free(block);
        allocator.emptyCache();
        QCOMPARE(allocator.allocated(), Bytes());
        QCOMPARE(allocator.reserved(), Bytes());
    }

    void pinnedBlocksRoundUpAndServeOneSize() {
        PinnedAllocator pinned;
        pinned.allocate(Bytes());
        pinned.allocate(8 * GiB + MiB);
        QCOMPARE(pinned.allocated(), 16 * GiB);
        pinned.free(8 * GiB + MiB);
        pinned.allocate(8 * GiB);
        QCOMPARE(pinned.reserved(), 24 * GiB);
        pinned.allocate(9 * GiB);
        QCOMPARE(pinned.reserved(), 24 * GiB);
    }

    void aPinnedBlockInUseWaitsForItsCopy() {
        PinnedAllocator pinned;
        pinned.allocate(MiB);
        pinned.freeInUse(MiB);
        pinned.allocate(MiB);
        pinned.synchronize();
        pinned.allocate(MiB);
        QCOMPARE(pinned.reserved(), 2 * MiB);
    }
};

HEADROOM_SUITE(CachingAllocatorTest)
#include "caching_allocator_test.moc"
