#include "core/base/platform/shared_library.h"

#include <stdexcept>

#include <dlfcn.h>

namespace headroom {

void* loadSymbol(const std::filesystem::path& library, const char* name) {
    void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* symbol = handle != nullptr ? ::dlsym(handle, name) : nullptr;
    if (symbol == nullptr) {
        const char* cause = ::dlerror();
        throw std::runtime_error(cause != nullptr ? cause : "cannot load " + library.string());
    }
    return symbol;
}

} // namespace headroom
