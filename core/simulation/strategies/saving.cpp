#include "core/simulation/strategies/saving.h"

namespace headroom::sim {

Storage copyForSaving(Engine& engine, const Storage& tensor) {
    if (!tensor || tensor.record().place.memory != Memory::Gpu)
        return {};
    Allocation copy = tensor.record();
    copy.padding = {};
    copy.place = Place::host();
    copy.category = Category::Buffers;
    return engine.allocate(copy);
}

void saveOneByOne(Engine& engine, std::span<const Storage> tensors) {
    for (const Storage& tensor : tensors)
        copyForSaving(engine, tensor);
}

void saveInFiles(Engine& engine, std::span<const Storage> tensors) {
    constexpr Bytes largestFile{50'000'000'000}; // transformers' max_shard_size
    std::vector<Storage> file;
    Bytes filled;
    for (const Storage& tensor : tensors) {
        const Bytes bytes = tensor ? tensor.record().bytes : Bytes();
        if (filled + bytes > largestFile) {
            file.clear();
            filled = {};
        }
        filled += bytes;
        file.push_back(copyForSaving(engine, tensor));
    }
}

} // namespace headroom::sim
