// Takes the place of c10::alloc_cpu and c10::free_cpu (c10/core/impl/alloc_cpu.cpp), so that a large tensor on the host
// is counted, and starts as pages that cost nothing.
#include "runtime/null_gpu/memory.h"

#include <dlfcn.h>

namespace {

/// Smaller tensors are left to PyTorch, and are not counted.
constexpr std::size_t smallestCounted = std::size_t{128} << 10;

/// Python loads its extensions privately, so RTLD_NEXT would not find them.
template <class Function>
Function* inPyTorch(const char* symbol) {
    return reinterpret_cast<Function*>(::dlsym(::dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD), symbol));
}

} // namespace

namespace c10 {

void* alloc_cpu(std::size_t bytes) {
    static auto* const original = inPyTorch<void*(std::size_t)>("_ZN3c109alloc_cpuEm");
    void* const start =
        bytes < smallestCounted ? nullptr : headroom::null_gpu::allocate(bytes, headroom::null_gpu::Kind::Pageable);
    return start != nullptr ? start : original(bytes);
}

void free_cpu(void* start) {
    static auto* const original = inPyTorch<void(void*)>("_ZN3c108free_cpuEPv");
    constexpr std::uintptr_t smallestPage = 4096;
    if (reinterpret_cast<std::uintptr_t>(start) % smallestPage != 0 || !headroom::null_gpu::release(start))
        original(start);
}

} // namespace c10
