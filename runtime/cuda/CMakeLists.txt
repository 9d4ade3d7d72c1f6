# The host code stands alone, so that tests can link it to a double of the three libraries.
add_library(headroom_cuda_host OBJECT)
headroom_sources(headroom_cuda_host .)
target_include_directories(headroom_cuda_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} "${NCCL_INCLUDE_DIR}")
headroom_include_root(headroom_cuda_host runtime)
target_link_libraries(headroom_cuda_host PUBLIC headroom_probe)

# nvcc is called directly, because CMake before 3.25.2 cannot ask it for C++20.
set(HEADROOM_CUDA_ARCHITECTURES all-major CACHE STRING "nvcc's -arch, such as all-major, native or sm_80")
add_custom_command(OUTPUT launch.o
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++20 -O3 "-arch=${HEADROOM_CUDA_ARCHITECTURES}"
        -ccbin "${CMAKE_CXX_COMPILER}" -Xcompiler -fPIC -Wno-deprecated-gpu-targets
        "-I${PROJECT_BINARY_DIR}/include/runtime" "-I${PROJECT_BINARY_DIR}/include/core_base"
        -MD -MF launch.d -MT "${CMAKE_CURRENT_BINARY_DIR}/launch.o" -c "${CMAKE_CURRENT_SOURCE_DIR}/launch.cu" -o launch.o
    DEPENDS launch.cu DEPFILE launch.d COMMENT "Compiling the GPU kernels" VERBATIM)

add_library(headroom-cuda MODULE launch.o)
target_link_libraries(headroom-cuda PRIVATE headroom_cuda_host CUDA::cudart CUDA::cublas "${NCCL_LIBRARY}")
set_target_properties(headroom-cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/headroom")
add_dependencies(headroom-probe headroom-cuda)
