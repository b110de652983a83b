#include "device/cuda/lt_products.hpp"

#include <cstdint>

#include "core/errors.hpp"
#include "device/cuda/split.hpp"

namespace krylith::cuda {
namespace {

constexpr std::size_t workspace_bytes = std::size_t{32} << 20U;
constexpr std::size_t most_choices = 4096;
constexpr const char* preparing = "preparing a product";

/// The largest power of two, up to 256, that divides the address.
std::uint32_t alignment(const AnyMatrix& matrix) {
    const auto bits = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(matrix.data)) | 256U;
    return bits & (~bits + 1);
}

bool in_halves(const Product& product) { return product.arithmetic == Arithmetic::split_half; }

cublasComputeType_t compute_type(const Product& product) {
    if (!product.c.single) return CUBLAS_COMPUTE_64F;
    const bool tf32 = product.arithmetic == Arithmetic::tf32 || product.arithmetic == Arithmetic::split_tf32;
    return tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

}  // namespace

void LtProducts::multiply(cublasHandle_t blas, const Product& product) {
    auto* handle = reinterpret_cast<cublasLtHandle_t>(blas);  // a cuBLAS handle holds one of cuBLASLt
    if (SplitProduct::suits(product)) {
        const SplitProduct split(product);
        char* memory = pieces_.at_least(split.bytes());
        return run(handle, split.split(stream_, memory), SplitProduct::scalars(memory));
    }
    Product plain = product;
    if (!product.c.single || product.arithmetic != Arithmetic::tf32) plain.arithmetic = Arithmetic::exact;
    run(handle, plain, nullptr);
}

void LtProducts::run(cublasLtHandle_t handle, const Product& product, const float* scalars) {
    const AnyMatrix& c = product.c;
    const Shape shape{c.rows,
                      c.columns,
                      product.depth(),
                      product.a.stride,
                      product.b.stride,
                      c.stride,
                      alignment(product.a),
                      alignment(product.b),
                      alignment(c),
                      static_cast<Index>(product.op_a),
                      static_cast<Index>(product.op_b),
                      data_type(c),
                      static_cast<Index>(product.arithmetic),
                      product.spare_multiprocessors};
    auto found = choices_.find(shape);
    if (found == choices_.end()) {
        if (choices_.size() == most_choices) choices_.clear();
        found = choices_.emplace(shape, choose(handle, product)).first;
    }
    const Choice& choice = found->second;
    c.visit([&]<class T>(MatrixView<T> /*typed*/) {
        const T alpha = from_parts<T>(product.alpha.re, product.alpha.im);
        const T beta = from_parts<T>(product.beta.re, product.beta.im);
        const void* alpha_at = in_halves(product) ? static_cast<const void*>(scalars) : &alpha;
        const void* beta_at = in_halves(product) ? static_cast<const void*>(scalars + 1) : &beta;
        check(cublasLtMatmul(handle, choice.description.get(), alpha_at, product.a.data, choice.layouts[0].get(),
                             product.b.data, choice.layouts[1].get(), beta_at, c.data, choice.layouts[2].get(), c.data,
                             choice.layouts[2].get(), &choice.algorithm, workspace_.at_least(workspace_bytes),
                             workspace_bytes, stream_),
              "a matrix product");
    });
}

LtProducts::Choice LtProducts::choose(cublasLtHandle_t handle, const Product& product) const {
    Choice choice{};
    cublasLtMatmulDesc_t description = nullptr;
    check(cublasLtMatmulDescCreate(&description, compute_type(product), data_type(product.c)), preparing);
    choice.description.reset(description);
    const auto describe = [&](cublasLtMatmulDescAttributes_t attribute, std::int32_t value) {
        check(cublasLtMatmulDescSetAttribute(description, attribute, &value, sizeof value), preparing);
    };
    describe(CUBLASLT_MATMUL_DESC_TRANSA, operation(product.op_a, product.c.complex));
    describe(CUBLASLT_MATMUL_DESC_TRANSB, operation(product.op_b, product.c.complex));
    if (in_halves(product)) describe(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);
    if (const int all = device_.queue()->multiprocessors(); product.spare_multiprocessors > 0) {
        describe(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, std::max(all - product.spare_multiprocessors, all / 2));
    }

    const auto lay_out = [](const AnyMatrix& matrix, cudaDataType type) {
        cublasLtMatrixLayout_t layout = nullptr;
        check(cublasLtMatrixLayoutCreate(&layout, type, matrix.rows, matrix.columns, matrix.stride), preparing);
        return Layout(layout);
    };
    const cudaDataType factors = in_halves(product) ? CUDA_R_16F : data_type(product.c);
    choice.layouts = {lay_out(product.a, factors), lay_out(product.b, factors),
                      lay_out(product.c, data_type(product.c))};

    cublasLtMatmulPreference_t preference = nullptr;
    check(cublasLtMatmulPreferenceCreate(&preference), preparing);
    const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> owner(preference);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
        check(cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof value), preparing);
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace_bytes});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(product.a));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(product.b));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(product.c));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(product.c));

    cublasLtMatmulHeuristicResult_t best{};
    int count = 0;
    check(
        cublasLtMatmulAlgoGetHeuristic(handle, description, choice.layouts[0].get(), choice.layouts[1].get(),
                                       choice.layouts[2].get(), choice.layouts[2].get(), preference, 1, &best, &count),
        preparing);
    if (count == 0) {
        fail("cuBLASLt has no kernel for a product of {} x {} x {}", product.c.rows, product.c.columns,
             product.depth());
    }
    choice.algorithm = best.algo;
    return choice;
}

}  // namespace krylith::cuda
