#pragma once

// The part of cuDSS 1's binary interface that we call. It is declared here so that every build for GPUs can use the
// library wherever it is found at run time. tests/cudss/ holds it against NVIDIA's header.

#include <cuda_runtime_api.h>
#include <library_types.h>

#include <cstdint>
#include <string>

#define FOR_EACH_CUDSS_CONSTANT(VISIT)           \
    VISIT(VERSION_MAJOR, 1)                      \
    VISIT(STATUS_ALLOC_FAILED, 2)                \
    VISIT(PHASE_ANALYSIS, 3)                     \
    VISIT(PHASE_FACTORIZATION, 4)                \
    VISIT(PHASE_SOLVE, 1008)                     \
    VISIT(CONFIG_MATCHING_ALG, 3)                \
    VISIT(CONFIG_SOLVE_MODE, 4)                  \
    VISIT(CONFIG_HYBRID_MEMORY_MODE, 11)         \
    VISIT(CONFIG_HYBRID_DEVICE_MEMORY_LIMIT, 12) \
    VISIT(CONFIG_HOST_NTHREADS, 14)              \
    VISIT(CONFIG_ND_NLEVELS, 17)                 \
    VISIT(DATA_INFO, 0)                          \
    VISIT(DATA_LU_NNZ, 1)                        \
    VISIT(DATA_INERTIA, 3)                       \
    VISIT(DATA_USER_PERM, 9)                     \
    VISIT(DATA_COMM_DEVICE, 11)                  \
    VISIT(DATA_COMM_HOST, 12)                    \
    VISIT(DATA_MEMORY_ESTIMATES, 13)             \
    VISIT(DATA_USER_ND_PARTITION_TREE, 21)       \
    VISIT(DATA_FLOPS, 26)                        \
    VISIT(MATCHING_ALG_NONE, 0)                  \
    VISIT(MATCHING_ALG_MAX_DIAG_PRODUCT, 5)      \
    VISIT(SOLVE_MODE_NORMAL, 0)                  \
    VISIT(SOLVE_MODE_TRANSPOSE, 1)               \
    VISIT(MTYPE_GENERAL, 0)                      \
    VISIT(MTYPE_SYMMETRIC, 1)                    \
    VISIT(MTYPE_HERMITIAN, 2)                    \
    VISIT(MTYPE_SPD, 3)                          \
    VISIT(MTYPE_HPD, 4)                          \
    VISIT(MVIEW_FULL, 0)                         \
    VISIT(MVIEW_UPPER, 2)                        \
    VISIT(BASE_ZERO, 0)                          \
    VISIT(LAYOUT_COL_MAJOR, 0)                   \
    VISIT(SUM, 0)                                \
    VISIT(MAX, 1)                                \
    VISIT(MIN, 2)

// Each gives a status, which is 0 for success.
#define FOR_EACH_CUDSS_FUNCTION(VISIT)                                                                              \
    VISIT(GetProperty, libraryPropertyType, int*)                                                                   \
    VISIT(Create, void**)                                                                                           \
    VISIT(Destroy, void*)                                                                                           \
    VISIT(SetStream, void*, cudaStream_t)                                                                           \
    VISIT(SetCommLayer, void*, const char*)                                                                         \
    VISIT(SetThreadingLayer, void*, const char*)                                                                    \
    VISIT(SetDeviceMemHandler, void*, const MemoryHandler*)                                                         \
    VISIT(ConfigCreate, void**)                                                                                     \
    VISIT(ConfigDestroy, void*)                                                                                     \
    VISIT(ConfigSet, void*, int, const void*, std::size_t)                                                          \
    VISIT(DataCreate, void*, void**)                                                                                \
    VISIT(DataDestroy, void*, void*)                                                                                \
    VISIT(DataSet, void*, void*, int, const void*, std::size_t)                                                     \
    VISIT(DataGet, void*, void*, int, void*, std::size_t, std::size_t*)                                             \
    VISIT(MatrixCreateCsr, void**, std::int64_t, std::int64_t, std::int64_t, const void*, const void*, const void*, \
          const void*, cudaDataType, cudaDataType, cudaDataType, int, int, int)                                     \
    VISIT(MatrixCreateDn, void**, std::int64_t, std::int64_t, std::int64_t, const void*, cudaDataType, int)         \
    VISIT(MatrixDestroy, void*)                                                                                     \
    VISIT(Execute, void*, int, void*, void*, void*, void*, void*)

namespace krylith::cudss {

#define DEFINE_CUDSS_CONSTANT(name, value) inline constexpr int name = value;
FOR_EACH_CUDSS_CONSTANT(DEFINE_CUDSS_CONSTANT)
#undef DEFINE_CUDSS_CONSTANT

struct MemoryHandler {
    void* context;
    int (*allocate)(void* context, void** memory, std::size_t bytes, cudaStream_t stream);
    int (*release)(void* context, void* memory, std::size_t bytes, cudaStream_t stream);
    char name[64];
};

/// What cuDSS asks of a communication layer, for one kind of memory. `group` points to a handle of the layer's own.
struct Messages {
    int (*rank)(void* group, int* rank);
    int (*size)(void* group, int* size);
    int (*send)(const void* values, int count, cudaDataType type, int to, int tag, void* group, cudaStream_t stream);
    int (*receive)(void* values, int count, cudaDataType type, int from, int tag, void* group, cudaStream_t stream);
    int (*broadcast)(void* values, int count, cudaDataType type, int root, void* group, cudaStream_t stream);
    int (*reduce)(const void* in, void* out, int count, cudaDataType type, int operation, int root, void* group,
                  cudaStream_t stream);
    int (*reduce_on_all)(const void* in, void* out, int count, cudaDataType type, int operation, void* group,
                         cudaStream_t stream);
    int (*scatter)(const void* in, const int* counts, const int* starts, cudaDataType type, void* out, int count,
                   cudaDataType out_type, int root, void* group, cudaStream_t stream);
    int (*split)(const void* group, int colour, int key, void* part);
    int (*release)(void* group);
};

struct CommunicationLayer {
    Messages device;
    Messages host;
    int (*version)(libraryPropertyType part, int* value);
};

struct Library {
#define DECLARE_CUDSS_FUNCTION(name, ...) int (*name)(__VA_ARGS__) = nullptr;
    FOR_EACH_CUDSS_FUNCTION(DECLARE_CUDSS_FUNCTION)
#undef DECLARE_CUDSS_FUNCTION

    bool found = false;
    std::string account;          ///< its version, or why it was not found
    std::string threading_layer;  ///< the path of the one beside it
};

/// The first call loads it, for the life of the process.
const Library& library();

}  // namespace krylith::cudss
