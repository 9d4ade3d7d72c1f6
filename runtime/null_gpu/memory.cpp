#include "runtime/null_gpu/memory.h"

#include "runtime/null_gpu/cards.h"
#include "runtime/null_gpu/notes.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include <pthread.h>
#include <sys/mman.h>

namespace headroom::null_gpu {
namespace {

constexpr std::size_t devicePage = std::size_t{2} << 20;
constexpr int untouchedMapping = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

std::size_t wholePages(std::size_t bytes) {
    return (bytes + devicePage - 1) / devicePage * devicePage;
}

struct AddressSpace {
    std::mutex lock;
    std::map<const char*, Block> blocks;
    std::map<const char*, std::size_t> registered;
    std::map<int, std::int64_t> charged;
    char* nextOnDevice = nullptr;
    char* endOfDevice = nullptr;
};

AddressSpace& addressSpace() {
    static AddressSpace* const space = [] {
        // Data loaders fork while other threads allocate.
        const auto unlock = [] { addressSpace().lock.unlock(); };
        ::pthread_atfork([] { addressSpace().lock.lock(); }, unlock, unlock);
        return new AddressSpace;
    }();
    return *space;
}

/// Device addresses only rise, as they do in Headroom's model of the allocator. Of two equal free blocks PyTorch takes
/// the lower, so the replay then makes the same choices.
char* nextDeviceAddress(AddressSpace& space, std::size_t bytes) {
    for (std::size_t size = std::size_t{32} << 40; space.nextOnDevice == nullptr && size > bytes; size /= 2) {
        if (void* range = ::mmap(nullptr, size, PROT_NONE, untouchedMapping, -1, 0); range != MAP_FAILED) {
            space.nextOnDevice = reinterpret_cast<char*>(wholePages(reinterpret_cast<std::uintptr_t>(range)));
            space.endOfDevice = static_cast<char*>(range) + size;
        }
    }
    if (bytes > static_cast<std::size_t>(space.endOfDevice - space.nextOnDevice))
        return nullptr;
    char* const start = space.nextOnDevice;
    space.nextOnDevice += wholePages(bytes);
    return start;
}

void* place(Block block) {
    AddressSpace& space = addressSpace();
    const std::lock_guard held(space.lock);
    char* const wanted = block.kind == Kind::Device ? nextDeviceAddress(space, block.bytes) : nullptr;
    if (block.kind == Kind::Device && wanted == nullptr)
        return nullptr;
    void* const start = ::mmap(wanted, block.bytes, PROT_READ | PROT_WRITE,
                               untouchedMapping | (wanted != nullptr ? MAP_FIXED : 0), -1, 0);
    if (start == MAP_FAILED)
        return nullptr;
    ::madvise(start, block.bytes, MADV_NOHUGEPAGE); // or one written scalar would take 2 MiB
    block.start = static_cast<char*>(start);
    space.blocks[block.start] = block;
    space.charged[block.device] += static_cast<std::int64_t>(block.charged);
    return start;
}

bool isCountedOnHost(Kind kind) {
    return kind != Kind::Device && kind != Kind::Mapped;
}

} // namespace

void* allocate(std::size_t bytes, Kind kind) {
    bytes = std::max<std::size_t>(bytes, 1);
    void* const start = place({nullptr, bytes, kind, currentDevice(), kind == Kind::Device ? wholePages(bytes) : 0});
    if (start != nullptr && kind == Kind::Device)
        noteDevice(currentDevice());
    if (start != nullptr && isCountedOnHost(kind))
        noteHostAllocation(start, bytes, kind);
    return start;
}

void* reserveAddresses(std::size_t bytes) {
    noteDevice(currentDevice());
    return place({nullptr, bytes, Kind::Device, currentDevice()});
}

bool release(void* pointer) {
    AddressSpace& space = addressSpace();
    std::unique_lock held(space.lock);
    const auto entry = space.blocks.extract(static_cast<char*>(pointer));
    if (entry.empty())
        return false;
    const Block block = entry.mapped();
    space.charged[block.device] -= static_cast<std::int64_t>(block.charged);
    held.unlock();
    // Noted first, since another thread may be given the address once it is unmapped.
    if (isCountedOnHost(block.kind))
        noteHostRelease(pointer);
    if (block.kind == Kind::Device)
        (void)::mmap(pointer, block.bytes, PROT_NONE, untouchedMapping | MAP_FIXED, -1, 0);
    else
        ::munmap(pointer, block.bytes);
    return true;
}

std::optional<Block> blockAt(const void* pointer) {
    AddressSpace& space = addressSpace();
    const std::lock_guard held(space.lock);
    const auto* const address = static_cast<const char*>(pointer);
    const auto after = space.blocks.upper_bound(address);
    if (after == space.blocks.begin())
        return std::nullopt;
    const Block& block = std::prev(after)->second;
    return address < block.start + block.bytes ? std::optional(block) : std::nullopt;
}

void setPinned(void* pointer, std::size_t bytes, bool isPinned) {
    AddressSpace& space = addressSpace();
    {
        const std::lock_guard held(space.lock);
        if (isPinned)
            space.registered[static_cast<char*>(pointer)] = bytes;
        else
            space.registered.erase(static_cast<char*>(pointer));
    }
    if (isPinned)
        noteHostPinned(pointer, bytes);
}

bool isRegistered(const void* pointer) {
    AddressSpace& space = addressSpace();
    const std::lock_guard held(space.lock);
    const auto after = space.registered.upper_bound(static_cast<const char*>(pointer));
    return after != space.registered.begin() && pointer < std::prev(after)->first + std::prev(after)->second;
}

void charge(int device, std::int64_t bytes) {
    const std::lock_guard held(addressSpace().lock);
    addressSpace().charged[device] += bytes;
}

std::size_t freeBytesOf(int device) {
    const Card& card = cardOf(device);
    const std::lock_guard held(addressSpace().lock);
    const std::size_t taken = card.context + static_cast<std::size_t>(addressSpace().charged[device]);
    return card.capacity - std::min(taken, card.capacity);
}

void copySmall(void* to, const void* from, std::size_t bytes) {
    constexpr std::size_t largest = 256;
    if (bytes > 0 && bytes <= largest)
        std::memmove(to, from, bytes);
}

} // namespace headroom::null_gpu
