// ?gemm, under its Fortran and CBLAS names.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include "bindings/blas/dispatch.hpp"
#include "bindings/blas/library_behind.hpp"

namespace krylith::blas {
namespace {

constinit Engine engine("libkrylith_blas_local.so");

/// An integer that is passed by value fills a whole register, whatever its width. We pass that on as it came, so the
/// library behind may have 64-bit integers under the usual names.
using Word = std::int64_t;

enum CblasLayout { row_major = 101, column_major };
enum CblasOp { no_transpose = 111, transpose, conjugate_transpose };

using FortranGemm = void(const char*, const char*, const void*, const void*, const void*, const void*, const void*,
                         const void*, const void*, const void*, const void*, const void*, const void*, std::size_t,
                         std::size_t);
/// A real scalar is passed by value, and a complex one by address.
template <class Scalar>
using CblasGemm = void(int, int, int, Word, Word, Word, Scalar, const void*, Word, const void*, Word, Scalar,
                       const void*, Word);

bool is_large(char type, Index m, Index n, Index k) {
    return std::min({m, n, k}) > 0 && reaches(settings().threshold, type, m, n, k);
}

/// Tells whether the product is done. What BLAS refuses, or does without reading A and B, is for the library behind.
template <class Multiply>
bool take(const LocalGemm& call, const Multiply& multiply_behind) {
    if (Exemption::holds() || call.op_a == '\0' || call.op_b == '\0' || call.c.stride < call.m ||
        call.a.stride < (call.op_a == 'n' ? call.m : call.k) || call.b.stride < (call.op_b == 'n' ? call.k : call.n) ||
        is_zero(call.type, call.alpha)) {
        return false;
    }
    const Exemption exemption;
    const auto gemm = reinterpret_cast<decltype(&krylith_local_gemm)>(engine.find("krylith_local_gemm"));
    if (gemm == nullptr) return false;
    const auto multiply = [](const void* state, const LocalGemm& part) {
        (*static_cast<const Multiply*>(state))(part);
    };
    const Outcome outcome = gemm(settings(), call, {Exemption::grant_for_good, multiply, &multiply_behind});
    if (outcome == Outcome::no_gpu) engine.retire("no GPU is visible");
    return outcome == Outcome::done;
}

template <class Int>
void fortran_gemm(Behind& behind, const void* caller, char type, const char* op_a, const char* op_b, const Int* m,
                  const Int* n, const Int* k, const void* alpha, const void* a, const Int* lda, const void* b,
                  const Int* ldb, const void* beta, void* c, const Int* ldc) {
    // A library with 32-bit integers reads the lower halves of ours.
    static_assert(std::endian::native == std::endian::little);
    const auto multiply_behind = [&](const LocalGemm& part) {
        behind.get<FortranGemm>(caller)(op_a, op_b, &part.m, &part.n, k, alpha, part.a.values, lda, part.b.values, ldb,
                                        beta, part.c.values, ldc, 1, 1);
    };
    if (is_large(type, *m, *n, *k) &&
        take({type, op_named(*op_a), op_named(*op_b), *m, *n, *k, alpha, {a, *lda}, {b, *ldb}, beta, {c, *ldc}},
             multiply_behind)) {
        return;
    }
    behind.get<FortranGemm>(caller)(op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, 1, 1);
}

const void* address_of(const float& scalar) { return &scalar; }
const void* address_of(const double& scalar) { return &scalar; }
const void* address_of(const void* scalar) { return scalar; }

char letter_of(int op) { return op >= no_transpose && op <= conjugate_transpose ? "ntc"[op - no_transpose] : '\0'; }
int number_of(char op) { return op == 'n' ? no_transpose : (op == 't' ? transpose : conjugate_transpose); }

template <class Int, class Scalar>
void cblas_gemm(Behind& behind, const void* caller, char type, int layout, int op_a, int op_b, Word m, Word n, Word k,
                Scalar alpha, const void* a, Word lda, const void* b, Word ldb, Scalar beta, void* c, Word ldc) {
    const auto value = [](Word word) -> Index { return static_cast<Int>(word); };
    if (is_large(type, value(m), value(n), value(k)) && (layout == row_major || layout == column_major)) {
        LocalGemm call{type,           letter_of(op_a),   letter_of(op_b), value(m),        value(n),
                       value(k),       address_of(alpha), {a, value(lda)}, {b, value(ldb)}, address_of(beta),
                       {c, value(ldc)}};
        if (layout == row_major) {  // Cᵀ = op(B)ᵀ op(A)ᵀ
            std::swap(call.m, call.n);
            std::swap(call.a, call.b);
            std::swap(call.op_a, call.op_b);
        }
        const auto multiply_behind = [&](const LocalGemm& part) {
            behind.get<CblasGemm<Scalar>>(caller)(column_major, number_of(part.op_a), number_of(part.op_b), part.m,
                                                  part.n, part.k, alpha, part.a.values, part.a.stride, part.b.values,
                                                  part.b.stride, beta, part.c.values, part.c.stride);
        };
        if (take(call, multiply_behind)) return;
    }
    behind.get<CblasGemm<Scalar>>(caller)(layout, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

}  // namespace

#define FORTRAN_GEMM(name, type, Int)                                                                                \
    extern "C" [[gnu::visibility("default")]] void name(                                                             \
        const char* op_a, const char* op_b, const Int* m, const Int* n, const Int* k, const void* alpha,             \
        const void* a, const Int* lda, const void* b, const Int* ldb, const void* beta, void* c, const Int* ldc) {   \
        static constinit Behind behind(#name);                                                                       \
        fortran_gemm(behind, __builtin_return_address(0), type, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, \
                     ldc);                                                                                           \
    }
#define CBLAS_GEMM(name, type, Int, Scalar)                                                                            \
    extern "C" [[gnu::visibility("default")]] void name(int layout, int op_a, int op_b, Word m, Word n, Word k,        \
                                                        Scalar alpha, const void* a, Word lda, const void* b,          \
                                                        Word ldb, Scalar beta, void* c, Word ldc) {                    \
        static constinit Behind behind(#name);                                                                         \
        cblas_gemm<Int>(behind, __builtin_return_address(0), type, layout, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, \
                        beta, c, ldc);                                                                                 \
    }
#define GEMM(prefix, letter, suffix, Int, Scalar)                \
    FORTRAN_GEMM(prefix##letter##gemm_##suffix, #letter[0], Int) \
    CBLAS_GEMM(prefix##cblas_##letter##gemm##suffix, #letter[0], Int, Scalar)
#define ALL_GEMMS(prefix, suffix, Int)        \
    GEMM(prefix, s, suffix, Int, float)       \
    GEMM(prefix, d, suffix, Int, double)      \
    GEMM(prefix, c, suffix, Int, const void*) \
    GEMM(prefix, z, suffix, Int, const void*)

ALL_GEMMS(, , std::int32_t)
// The copies of OpenBLAS in NumPy's and SciPy's wheels have names of their own.
ALL_GEMMS(, 64_, std::int64_t)
ALL_GEMMS(scipy_, , std::int32_t)
ALL_GEMMS(scipy_, 64_, std::int64_t)

}  // namespace krylith::blas
