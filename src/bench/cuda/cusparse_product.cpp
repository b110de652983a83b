#include <cusparse.h>

#include "bench/sparse_kernels.hpp"
#include "bench/timing.hpp"
#include "core/errors.hpp"
#include "device/buffer.hpp"
#include "device/cuda/queue.hpp"

namespace krylith::bench {
namespace {

void check(cusparseStatus_t status) {
    if (status != CUSPARSE_STATUS_SUCCESS) fail("cuSPARSE failed: {}", cusparseGetErrorString(status));
}

/// Calls one of cuSPARSE's constructors, which all take the new handle first.
template <auto Destroy, class Handle, class... Parameters, class... Arguments>
cuda::Owned<Handle, Destroy> create(cusparseStatus_t (*constructor)(Handle*, Parameters...), Arguments... arguments) {
    Handle handle = nullptr;
    check(constructor(&handle, arguments...));
    return cuda::Owned<Handle, Destroy>(handle);
}

Buffer<int> narrowed(Device& device, const HostArray<Index>& indices) {
    return {device, HostArray<int>(indices.begin(), indices.end())};
}

}  // namespace

KernelTime time_cusparse_product(const Context& context, const CsrBlock<double>& rows, const double* x, double* y) {
    Device& device = context.device();
    const Buffer<int> offsets = narrowed(device, rows.offsets);
    const Buffer<int> columns = narrowed(device, rows.columns);
    const Buffer<double> values(device, rows.values);
    const Index n = rows.rows();

    const auto handle = create<cusparseDestroy>(cusparseCreate);
    check(cusparseSetStream(handle.get(), device.queue()->stream()));
    const auto a = create<cusparseDestroySpMat>(cusparseCreateCsr, n, n, rows.entries(), offsets.data(), columns.data(),
                                                values.data(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                                CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
    const auto from = create<cusparseDestroyDnVec>(cusparseCreateConstDnVec, n, x, CUDA_R_64F);
    const auto to = create<cusparseDestroyDnVec>(cusparseCreateDnVec, n, y, CUDA_R_64F);
    const double one = 1;
    const double zero = 0;
    const auto call = [&](auto function, auto last) {
        check(function(handle.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a.get(), from.get(), &zero, to.get(),
                       CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, last));
    };
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    const Buffer<char> workspace(device, static_cast<Index>(bytes) + 1);
#if CUSPARSE_VERSION >= 12300
    call(cusparseSpMV_preprocess, workspace.data());
#endif
    return {"cuSPARSE CSR product", seconds_per_call(context, 20, [&] { call(cusparseSpMV, workspace.data()); }),
            static_cast<double>(offsets.bytes() + columns.bytes() + values.bytes() + 2 * n * sizeof(double))};
}

}  // namespace krylith::bench
