// cuDNN's graph API, which PyTorch uses for convolutions and attention. Every graph has one engine, which needs no
// workspace: the real sizes come from heuristics that only a GPU can run.
#include "runtime/null_gpu/api.h"

namespace headroom::null_gpu {
namespace {

// From cudnnBackendAttributeName_t and cudnnBackendAttributeType_t.
constexpr int heuristicResults = 202;
constexpr int engineOfConfig = 300;
constexpr int configOfPlan = 401;
constexpr int engineCount = 802;
constexpr int typeInt64 = 3;
constexpr int typeInt32 = 23;
constexpr int typeChar = 24;

} // namespace

extern "C" {

Status cudnnCreate(Handle* handle) {
    return give(handle, newHandle());
}
Status cudnnGetStream(Handle /*handle*/, Handle* stream) {
    return give(stream, nullptr);
}

Status cudnnBackendCreateDescriptor(int /*type*/, Handle* descriptor) {
    return give(descriptor, new char);
}
Status cudnnBackendDestroyDescriptor(Handle descriptor) {
    delete static_cast<char*>(descriptor);
    return success;
}

/// Numbers are zero, lists of notes and knobs are empty, and descriptors are left as the caller made them.
Status cudnnBackendGetAttribute(Handle /*descriptor*/, int name, int type, std::int64_t room, std::int64_t* count,
                                void* values) {
    const bool isSingle = name == heuristicResults || name == engineOfConfig || name == configOfPlan;
    if (type == typeInt64 && room > 0)
        give(static_cast<std::int64_t*>(values), name == engineCount ? 1 : 0);
    if (type == typeInt32 && room > 0)
        give(static_cast<std::int32_t*>(values), 0);
    if (type == typeChar && room > 0)
        give(static_cast<char*>(values), '\0');
    return give(count, isSingle || type == typeInt64 || type == typeInt32 ? 1 : 0);
}

Status cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(Handle, int, int, Handle, Handle, Handle, Handle,
                                                                Handle, std::size_t* bytes) {
    return give(bytes, 0);
}
Status cudnnGetBatchNormalizationBackwardExWorkspaceSize(Handle, int, int, Handle, Handle, Handle, Handle, Handle,
                                                         Handle, Handle, std::size_t* bytes) {
    return give(bytes, 0);
}
Status cudnnGetBatchNormalizationTrainingExReserveSpaceSize(Handle, int, int, Handle, Handle, std::size_t* bytes) {
    return give(bytes, 0);
}
}

} // namespace headroom::null_gpu
