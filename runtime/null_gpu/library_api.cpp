// cuBLAS and NCCL. PyTorch gives both their scratch space, and the Python side gives collectives their values.
#include "runtime/null_gpu/notes.h"

#include <array>
#include <cstring>

namespace headroom::null_gpu {

struct NcclCommunicator {
    int ranks = 1;
    int rank = 0;
};

struct NcclUniqueId {
    std::array<char, 128> bytes;
};

extern "C" {

Status cublasCreate_v2(Handle* handle) {
    return give(handle, newHandle());
}
Status cublasLtCreate(Handle* handle) {
    return give(handle, newHandle());
}
Status cublasSetWorkspace_v2(Handle /*handle*/, void* workspace) {
    noteWorkspace(workspace);
    return success;
}
Status cublasGetMathMode(Handle /*handle*/, int* mode) {
    return give(mode, 0);
}
Status cublasGetPointerMode_v2(Handle /*handle*/, int* mode) {
    return give(mode, 0);
}
Status cublasLtMatmulAlgoGetHeuristic(Handle /*handle*/, Handle /*product*/, Handle /*a*/, Handle /*b*/, Handle /*c*/,
                                      Handle /*d*/, Handle /*preference*/, int /*wanted*/, void* results, int* found) {
    constexpr std::size_t sizeOfResult = 96; // cublasLtMatmulHeuristicResult_t
    std::memset(results, 0, sizeOfResult);
    return give(found, 1);
}

/// bitsandbytes makes one when it starts, whether or not it multiplies sparse matrices.
Status cusparseCreate(Handle* handle) {
    return give(handle, newHandle());
}

Status ncclGetUniqueId(NcclUniqueId* id) {
    return give(id, NcclUniqueId{});
}
Status ncclCommInitRank(NcclCommunicator** communicator, int ranks, NcclUniqueId /*id*/, int rank) {
    return give(communicator, new NcclCommunicator{ranks, rank});
}
Status ncclCommInitRankConfig(NcclCommunicator** communicator, int ranks, NcclUniqueId id, int rank) {
    return ncclCommInitRank(communicator, ranks, id, rank);
}
Status ncclCommInitRankScalable(NcclCommunicator** communicator, int ranks, int rank) {
    return ncclCommInitRank(communicator, ranks, {}, rank);
}
Status ncclCommInitAll(NcclCommunicator** communicators, int ranks) {
    for (int rank = 0; rank < ranks; ++rank)
        ncclCommInitRank(communicators + rank, ranks, {}, rank);
    return success;
}
/// The size of the new group is known only to PyTorch, so the Python side keeps it from splitting.
Status ncclCommSplit(NcclCommunicator* parent, int /*colour*/, int key, NcclCommunicator** communicator) {
    return ncclCommInitRank(communicator, parent->ranks, {}, key);
}
Status ncclCommCount(NcclCommunicator* communicator, int* ranks) {
    return give(ranks, communicator->ranks);
}
Status ncclCommUserRank(NcclCommunicator* communicator, int* rank) {
    return give(rank, communicator->rank);
}
Status ncclCommGetAsyncError(NcclCommunicator* /*communicator*/, Status* error) {
    return give(error, success);
}
Status ncclMemAlloc(void** pointer, std::size_t bytes) {
    return give(pointer, allocate(bytes, Kind::Device));
}
Status ncclMemFree(void* pointer) {
    release(pointer);
    return success;
}
}

} // namespace headroom::null_gpu
