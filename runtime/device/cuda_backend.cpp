#include "runtime/device/cuda_backend.h"

#include "core/base/platform/shared_library.h"
#include "core/base/platform/this_process.h"

namespace headroom::runtime {

const CudaBackend& cudaBackend() {
    const std::filesystem::path library =
        (executablePath().parent_path() / "../lib/headroom/libheadroom-cuda.so").lexically_normal();
    if (!std::filesystem::exists(library))
        throw DeviceError("Headroom's CUDA back end is not installed; install the headroom-cuda package, or build "
                          "where the CUDA Toolkit and NCCL are found");
    try {
        return *static_cast<const CudaBackend*>(loadSymbol(library, "headroomCudaBackend"));
    } catch (const std::runtime_error& error) {
        throw DeviceError(std::string("the CUDA back end cannot be loaded: ") + error.what());
    }
}

} // namespace headroom::runtime
