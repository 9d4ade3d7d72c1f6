#include "core/base/platform/descriptor.h"

#include <unistd.h>

#include <utility>

namespace headroom {

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
    const Descriptor previous(std::exchange(number_, std::exchange(other.number_, -1)));
    return *this;
}

Descriptor::~Descriptor() {
    if (isOpen())
        ::close(number_);
}

bool Descriptor::close() {
    return ::close(std::exchange(number_, -1)) == 0;
}

} // namespace headroom
