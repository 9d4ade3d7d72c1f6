#include "core/base/error.h"

#include "core/base/quantities.h"
#include "core/base/secrets.h"

namespace headroom {
namespace {

std::string asPrefix(const std::string& part) {
    return part.empty() ? part : part + ": ";
}

} // namespace

InputError::InputError(std::string key, std::string cause, std::string file)
    : std::runtime_error(asPrefix(withSecretsHidden(file)) + asPrefix(withSecretsHidden(key)) +
                         withSecretsHidden(cause)),
      key_(std::move(key)), cause_(std::move(cause)), file_(std::move(file)) {}

InputError InputError::inFile(const std::string& file) const {
    return {key_, cause_, file_.empty() ? file : file_};
}

void throwSizeOverflow() {
    throw InputError({}, "a size overflows 63 bits; check the batch size, sequence length and model dimensions");
}

} // namespace headroom
