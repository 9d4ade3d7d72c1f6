#pragma once

#include "core/base/quantities.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

namespace headroom {

enum class BlockId : std::int32_t { None = -1 };

/// The cached blocks of one stream and size class, by size and then address.
///
/// They lie in bins of similar size, each sorted backwards. A model leaves gaps of one size in every layer, and the
/// first of them is taken and given back all the time: at the end of its bin, it moves none of the others.
class BlockPool {
public:
    struct Entry {
        Bytes size;
        std::int64_t address = 0;
        BlockId block = BlockId::None;
    };

    /// The first entry that is not before this size and address; null if there is none. Any change ends its validity.
    [[nodiscard]] const Entry* lowerBound(Bytes size, std::int64_t address = INT64_MIN) const {
        const int bin = binOf(size);
        if (const std::ptrdiff_t count = countFrom(bins_[bin], size, address); count > 0)
            return &bins_[bin][count - 1];
        const std::uint64_t later = occupied_ >> bin >> 1;
        return later != 0 ? &bins_[bin + 1 + std::countr_zero(later)].back() : nullptr;
    }

    [[nodiscard]] const Entry* after(const Entry& entry) const { return lowerBound(entry.size, entry.address + 1); }

    /// In order.
    [[nodiscard]] std::vector<Entry> entriesFrom(Bytes size) const {
        std::vector<Entry> entries;
        for (int bin = binOf(size); bin < binCount; ++bin)
            entries.insert(entries.end(), bins_[bin].rend() - countFrom(bins_[bin], size, INT64_MIN),
                           bins_[bin].rend());
        return entries;
    }

    void insert(const Entry& entry) {
        const int bin = binOf(entry.size);
        bins_[bin].insert(bins_[bin].begin() + countFrom(bins_[bin], entry.size, entry.address), entry);
        occupied_ |= std::uint64_t{1} << bin;
    }

    void erase(Bytes size, std::int64_t address) {
        const int bin = binOf(size);
        eraseAt(bin, countFrom(bins_[bin], size, address) - 1);
    }

    /// For an entry that lowerBound() or after() has just given, which spares a second search.
    void erase(const Entry* entry) {
        const int bin = binOf(entry->size);
        eraseAt(bin, entry - bins_[bin].data());
    }

private:
    static constexpr int binCount = 64;

    void eraseAt(int bin, std::ptrdiff_t index) {
        bins_[bin].erase(bins_[bin].begin() + index);
        if (bins_[bin].empty())
            occupied_ &= ~(std::uint64_t{1} << bin);
    }

    /// Two bins for each doubling, from the 512 bytes of the smallest block up.
    static int binOf(Bytes size) {
        const auto granules = static_cast<std::uint64_t>(size.count()) >> 9;
        const int width = std::bit_width(granules);
        return width < 2 ? 0 : std::min(2 * width - 3 + static_cast<int>(granules >> (width - 2) & 1), binCount - 1);
    }

    /// How many of a bin's entries are not before this size and address.
    static std::ptrdiff_t countFrom(const std::vector<Entry>& bin, Bytes size, std::int64_t address) {
        const auto isFrom = [&](const Entry& entry) {
            return entry.size.count() > size.count() || (entry.size == size && entry.address >= address);
        };
        if (bin.empty() || isFrom(bin.back()))
            return std::ssize(bin);
        return std::partition_point(bin.begin(), bin.end() - 1, isFrom) - bin.begin();
    }

    std::array<std::vector<Entry>, binCount> bins_;
    std::uint64_t occupied_ = 0; ///< a bit for each bin
};

} // namespace headroom
