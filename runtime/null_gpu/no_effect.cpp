// Calls that only start work or change a setting. They take no memory and return nothing but their status.
#include "runtime/null_gpu/api.h"

#define SUCCEEDS(call)                                                                                                 \
    extern "C" headroom::null_gpu::Status call() {                                                                     \
        return headroom::null_gpu::success;                                                                            \
    }

// clang-format off
// Loading and launching kernels
SUCCEEDS(__cudaPopCallConfiguration) SUCCEEDS(__cudaPushCallConfiguration) SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaRegisterFunction) SUCCEEDS(__cudaRegisterVar) SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(__cudaRegisterFatBinary) SUCCEEDS(cudaFuncSetAttribute) SUCCEEDS(cudaFuncSetCacheConfig)
SUCCEEDS(cudaKernelSetAttributeForDevice) SUCCEEDS(cudaLaunchCooperativeKernel) SUCCEEDS(cudaLaunchKernelExC)
SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuFuncSetCacheConfig) SUCCEEDS(cuLaunchCooperativeKernel) SUCCEEDS(cuLaunchKernel)
SUCCEEDS(cuLaunchKernelEx) SUCCEEDS(cuModuleUnload) SUCCEEDS(cuTensorMapEncodeIm2col) SUCCEEDS(cuTensorMapEncodeTiled)
SUCCEEDS(cudaGraphLaunch) SUCCEEDS(cudaGraphDestroy) SUCCEEDS(cudaGraphExecDestroy) SUCCEEDS(cudaGraphRetainUserObject)
SUCCEEDS(cudaUserObjectRelease)

// Devices, contexts and streams
SUCCEEDS(cuInit) SUCCEEDS(cuCtxPushCurrent_v2) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuCtxSetLimit)
SUCCEEDS(cuCtxSynchronize) SUCCEEDS(cuDevicePrimaryCtxRelease_v2) SUCCEEDS(cuLogsRegisterCallback)
SUCCEEDS(cuLogsUnregisterCallback) SUCCEEDS(cuStreamWriteValue32) SUCCEEDS(cudaDeviceEnablePeerAccess)
SUCCEEDS(cudaDeviceSetLimit) SUCCEEDS(cudaProfilerStart) SUCCEEDS(cudaProfilerStop) SUCCEEDS(cudaStreamDestroy)
SUCCEEDS(cudaStreamQuery) SUCCEEDS(cudaThreadExchangeStreamCaptureMode)
SUCCEEDS(nvmlInit_v2) SUCCEEDS(nvmlInitWithFlags) SUCCEEDS(nvmlShutdown)

// Filling and moving memory
SUCCEEDS(cuMemMap) SUCCEEDS(cuMemSetAccess) SUCCEEDS(cuMemsetD32Async) SUCCEEDS(cudaMemAdvise)
SUCCEEDS(cudaMemPrefetchAsync) SUCCEEDS(cudaMemcpy2DAsync) SUCCEEDS(cudaMemcpyPeerAsync) SUCCEEDS(cudaMemcpyToSymbol)
SUCCEEDS(cudaMemset) SUCCEEDS(cudaMemsetAsync)

// cuBLAS
SUCCEEDS(cublasDestroy_v2) SUCCEEDS(cublasSetMathMode) SUCCEEDS(cublasSetPointerMode_v2)
SUCCEEDS(cublasSetSmCountTarget) SUCCEEDS(cublasSetStream_v2) SUCCEEDS(cublasDotEx) SUCCEEDS(cublasGemmEx)
SUCCEEDS(cublasGemmBatchedEx) SUCCEEDS(cublasGemmStridedBatchedEx) SUCCEEDS(cublasSgemmEx) SUCCEEDS(cublasLtDestroy)
SUCCEEDS(cublasLtMatmul) SUCCEEDS(cublasLtMatrixTransform) SUCCEEDS(cublasSdot_v2) SUCCEEDS(cublasDdot_v2)
SUCCEEDS(cublasCdotc_v2) SUCCEEDS(cublasCdotu_v2) SUCCEEDS(cublasZdotc_v2) SUCCEEDS(cublasZdotu_v2)
SUCCEEDS(cublasSgemm_v2) SUCCEEDS(cublasDgemm_v2) SUCCEEDS(cublasCgemm_v2) SUCCEEDS(cublasZgemm_v2)
SUCCEEDS(cublasSgemmStridedBatched) SUCCEEDS(cublasDgemmStridedBatched) SUCCEEDS(cublasCgemmStridedBatched)
SUCCEEDS(cublasZgemmStridedBatched) SUCCEEDS(cublasSgemv_v2) SUCCEEDS(cublasDgemv_v2) SUCCEEDS(cublasCgemv_v2)
SUCCEEDS(cublasZgemv_v2) SUCCEEDS(cublasStrsm_v2) SUCCEEDS(cublasDtrsm_v2) SUCCEEDS(cublasCtrsm_v2)
SUCCEEDS(cublasZtrsm_v2) SUCCEEDS(cublasStrsmBatched) SUCCEEDS(cublasDtrsmBatched) SUCCEEDS(cublasCtrsmBatched)
SUCCEEDS(cublasZtrsmBatched) SUCCEEDS(cublasSgetrfBatched) SUCCEEDS(cublasDgetrfBatched) SUCCEEDS(cublasCgetrfBatched)
SUCCEEDS(cublasZgetrfBatched) SUCCEEDS(cublasSgetrsBatched) SUCCEEDS(cublasDgetrsBatched) SUCCEEDS(cublasCgetrsBatched)
SUCCEEDS(cublasZgetrsBatched) SUCCEEDS(cublasSgeqrfBatched) SUCCEEDS(cublasDgeqrfBatched) SUCCEEDS(cublasCgeqrfBatched)
SUCCEEDS(cublasZgeqrfBatched)

// cuDNN
SUCCEEDS(cudnnDestroy) SUCCEEDS(cudnnSetStream) SUCCEEDS(cudnnBackendSetAttribute) SUCCEEDS(cudnnBackendFinalize)
SUCCEEDS(cudnnBackendExecute) SUCCEEDS(cudnnBatchNormalizationBackwardEx)
SUCCEEDS(cudnnBatchNormalizationForwardInference) SUCCEEDS(cudnnBatchNormalizationForwardTrainingEx)
SUCCEEDS(cudnnSpatialTfGridGeneratorBackward) SUCCEEDS(cudnnSpatialTfGridGeneratorForward)
SUCCEEDS(cudnnSpatialTfSamplerBackward) SUCCEEDS(cudnnSpatialTfSamplerForward)

// NCCL
SUCCEEDS(ncclAllGather) SUCCEEDS(ncclAllGatherConfig) SUCCEEDS(ncclAllReduce) SUCCEEDS(ncclAllReduceConfig)
SUCCEEDS(ncclAlltoAll) SUCCEEDS(ncclAlltoAllConfig) SUCCEEDS(ncclBroadcast) SUCCEEDS(ncclBroadcastConfig)
SUCCEEDS(ncclGather) SUCCEEDS(ncclGatherConfig) SUCCEEDS(ncclReduce) SUCCEEDS(ncclReduceConfig)
SUCCEEDS(ncclReduceScatter) SUCCEEDS(ncclReduceScatterConfig) SUCCEEDS(ncclBcast) SUCCEEDS(ncclScatter)
SUCCEEDS(ncclSend) SUCCEEDS(ncclRecv) SUCCEEDS(ncclGroupStart) SUCCEEDS(ncclGroupEnd) SUCCEEDS(ncclCommAbort)
SUCCEEDS(ncclCommDestroy) SUCCEEDS(ncclCommFinalize) SUCCEEDS(ncclCommRegister) SUCCEEDS(ncclCommDeregister)
SUCCEEDS(ncclCommRevoke) SUCCEEDS(ncclRedOpCreatePreMulSum) SUCCEEDS(ncclRedOpDestroy)
    // clang-format on
