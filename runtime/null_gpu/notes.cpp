#include "runtime/null_gpu/notes.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <deque>
#include <mutex>
#include <set>
#include <string>

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

namespace headroom::null_gpu {
namespace {

/// Read as four 64-bit numbers by headroom_dry_run/null_gpu.py.
struct HostEvent {
    enum class Action : std::int64_t { Allocate, Release, Pin };
    Action action;
    void* start;
    std::size_t bytes;
    std::int64_t kind;
};

struct Notes {
    std::mutex lock;
    std::deque<HostEvent> hostEvents;
    std::set<void*> workspaces;
    std::string unanswered; ///< a line each
};

Notes& notes() {
    static Notes* const all = [] {
        const auto unlock = [] { notes().lock.unlock(); };
        ::pthread_atfork([] { notes().lock.lock(); }, unlock, unlock);
        return new Notes;
    }();
    return *all;
}

std::atomic<std::uint64_t> devicesUsed;
std::atomic<void (*)(void*)> hostListener;

void queue(const HostEvent& event) {
    if (hostListener == nullptr)
        return;
    const std::lock_guard held(notes().lock);
    notes().hostEvents.push_back(event);
}

/// Other threads have no stack to name, and must not wait for the interpreter's lock.
bool isPythonThread() {
    static const auto stateOfThread =
        reinterpret_cast<void* (*)()>(::dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState"));
    return stateOfThread != nullptr && stateOfThread() != nullptr;
}

bool isResident(const char* address) {
    const auto page = static_cast<std::uintptr_t>(::getpagesize());
    unsigned char state = 0;
    ::mincore(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(address) / page * page), 1, &state);
    return (state & 1) != 0;
}

} // namespace

void noteDevice(int device) {
    devicesUsed |= std::uint64_t{1} << (device % 64);
}

void noteHostAllocation(void* start, std::size_t bytes, Kind kind) {
    if (const auto listener = hostListener.load(); listener != nullptr && isPythonThread())
        listener(start);
    queue({HostEvent::Action::Allocate, start, bytes, static_cast<std::int64_t>(kind)});
}

void noteHostRelease(void* start) {
    queue({HostEvent::Action::Release, start, 0, 0});
}

void noteHostPinned(void* start, std::size_t bytes) {
    queue({HostEvent::Action::Pin, start, bytes, 0});
}

void noteWorkspace(void* start) {
    const std::lock_guard held(notes().lock);
    notes().workspaces.insert(start);
}

void noteUnanswered(const char* call) {
    const std::string line = std::string(call) + '\n';
    const std::lock_guard held(notes().lock);
    if (notes().unanswered.find(line) != std::string::npos)
        return;
    notes().unanswered += line;
    std::fprintf(stderr, "headroom: the null GPU does not answer %s\n", call);
}

extern "C" {

/// Starts or, with null, ends the noting of host memory. The listener is called on the thread that allocates.
void headroomListenToHost(void (*listener)(void*)) {
    hostListener = listener;
}

int headroomTakeHostEvents(void* events, int most) {
    const std::lock_guard held(notes().lock);
    auto& waiting = notes().hostEvents;
    const auto count = std::min<std::ptrdiff_t>(most, std::ssize(waiting));
    std::copy_n(waiting.begin(), count, static_cast<HostEvent*>(events));
    waiting.erase(waiting.begin(), waiting.begin() + count);
    return static_cast<int>(count);
}

/// A bit for each device that has been given memory.
std::uint64_t headroomDevicesUsed() {
    return devicesUsed;
}

bool headroomIsWorkspace(void* start) {
    const std::lock_guard held(notes().lock);
    return notes().workspaces.contains(start);
}

const char* headroomUnanswered() {
    return notes().unanswered.c_str();
}

void* headroomMapNothing(std::size_t bytes) {
    return allocate(bytes, Kind::Mapped);
}

/// Whether these bytes are the null GPU's and have not been filled. Three pages are sampled, since a large buffer may
/// have a few small tensors written into it.
bool headroomIsHollow(const char* start, std::size_t bytes) {
    return blockAt(start) &&
           !(isResident(start + bytes / 4) && isResident(start + bytes / 2) && isResident(start + bytes / 4 * 3));
}
}

} // namespace headroom::null_gpu
