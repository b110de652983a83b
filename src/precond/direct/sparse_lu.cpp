#include "precond/direct/sparse_lu.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/errors.hpp"
#include "precond/direct/fill.hpp"
#include "precond/direct/matching.hpp"

#if KRYLITH_WITH_SUPERLU
#include <slu_ddefs.h>
#include <slu_zdefs.h>
#endif

namespace krylith {

bool sparse_lu_available() { return KRYLITH_WITH_SUPERLU != 0; }

#if KRYLITH_WITH_SUPERLU
namespace {

/// SuperLU counts in 32 bits, reserves 30 times the entries at first, and grows an array by half.
constexpr Index most_matrix_entries = std::numeric_limits<int>::max() / 32;
constexpr Index most_factor_entries = std::numeric_limits<int>::max() / 2;

/// A square matrix by rows or by columns, with SuperLU's indices.
template <class T>
struct Compressed {
    std::vector<int> offsets{0};
    std::vector<int> indices;
    std::vector<T> values;

    [[nodiscard]] Compressed transposed() const {
        Compressed other{std::vector<int>(offsets.size() + 1, 0), indices, values};
        for (const int index : indices) ++other.offsets[index + 2];
        std::partial_sum(other.offsets.begin(), other.offsets.end(), other.offsets.begin());
        for (int i = 0; i + 1 < std::ssize(offsets); ++i) {
            for (int k = offsets[i]; k < offsets[i + 1]; ++k) {
                const int to = other.offsets[indices[k] + 1]++;
                other.indices[to] = i;
                other.values[to] = values[k];
            }
        }
        other.offsets.pop_back();
        return other;
    }
};

SuperMatrix wrap(NCformat& store, int n, Dtype_t type) { return {SLU_NC, type, SLU_GE, n, n, &store}; }

/// Minimum degree on A + Aᵀ. Rows and columns that are nearly full would make it quadratic, and go last.
std::vector<int> elimination_order(Pattern a) {
    const int n = a.rows();
    std::vector<int> degrees(n, 0);
    for (const int column : a.columns) ++degrees[column];
    const auto is_full = [&](int i) { return degrees[i] + a.offsets[i + 1] - a.offsets[i] > 20 * std::sqrt(n); };
    std::vector<int> offsets{0};
    std::vector<int> columns;
    for (int row = 0; row < n; ++row) {
        for (int k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
            if (a.columns[k] != row && !is_full(row) && !is_full(a.columns[k])) columns.push_back(a.columns[k]);
        }
        offsets.push_back(static_cast<int>(columns.size()));
    }
    std::vector<int> place(n);
    std::iota(place.begin(), place.end(), 0);
    NCformat store{offsets.back(), nullptr, columns.data(), offsets.data()};
    SuperMatrix pattern = wrap(store, n, SLU_D);
    if (!columns.empty()) get_perm_c(MMD_AT_PLUS_A, &pattern, place.data());

    std::vector<int> order(n);
    for (int i = 0; i < n; ++i) order[place[i]] = i;
    std::stable_partition(order.begin(), order.end(), [&](int i) { return !is_full(i); });
    for (int step = 0; step < n; ++step) place[order[step]] = step;
    return place;
}

}  // namespace

template <Scalar T>
struct SparseLu<T>::Factors {
    static constexpr Dtype_t type = is_complex<T> ? SLU_Z : SLU_D;

    explicit Factors(const HostCsr<T>& a) : n(a.rows()), matching(match(a)), pivot_rows(n), work(n) {
        StatInit(&statistics);
    }
    Factors(const Factors&) = delete;
    Factors& operator=(const Factors&) = delete;
    ~Factors() {
        release();
        StatFree(&statistics);
    }

    void release() {
        if (l.Store != nullptr) Destroy_SuperNode_Matrix(&l);
        if (u.Store != nullptr) Destroy_CompCol_Matrix(&u);
        l = u = {};
    }

    /// The matched and scaled matrix by rows. Every diagonal entry is stored, and comes first.
    [[nodiscard]] Compressed<T> arrange(const HostCsr<T>& a) const {
        Compressed<T> rows;
        for (int j = 0; j < n; ++j) {
            const LocalIndex row = matching.row_of_column[j];
            rows.indices.push_back(j);
            rows.values.push_back(T{0});
            for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
                const T value = a.values[k] * matching.row_scaling[row] * matching.column_scaling[a.columns[k]];
                if (a.columns[k] == j) {
                    rows.values[rows.offsets[j]] = value;
                } else {
                    rows.indices.push_back(a.columns[k]);
                    rows.values.push_back(value);
                }
            }
            rows.offsets.push_back(static_cast<int>(rows.indices.size()));
        }
        return rows;
    }

    /// Returns false at a zero pivot. A diagonal pivot is kept unless it is below `threshold` of the largest.
    bool factor(Compressed<T> columns, double threshold) {
        release();
        superlu_options_t options;
        set_default_options(&options);
        options.SymmetricMode = YES;
        options.DiagPivotThresh = threshold;
        NCformat store{columns.offsets.back(), columns.values.data(), columns.indices.data(), columns.offsets.data()};
        SuperMatrix matrix = wrap(store, n, type);
        SuperMatrix permuted{};
        std::vector<int> tree(n);
        sp_preorder(&options, &matrix, place.data(), tree.data(), &permuted);
        GlobalLU_t memory{};
        int status = 0;
        // Supernodes are not relaxed, since their padding is not in the count of entries.
        (is_complex<T> ? zgstrf : dgstrf)(&options, &permuted, 1, sp_ienv(1), tree.data(), nullptr, 0, place.data(),
                                          pivot_rows.data(), &l, &u, &memory, &statistics, &status);
        Destroy_CompCol_Permuted(&permuted);
        if (status < 0 || status > n) fail("SuperLU ran out of host memory; use more nodes, or --precond ilu");
        return status == 0;
    }

    int n;
    Matching matching;
    std::vector<int> place;
    std::vector<int> pivot_rows;
    std::vector<T> work;
    SuperMatrix l{};
    SuperMatrix u{};
    SuperLUStat_t statistics{};
    bool singular = false;
};

template <Scalar T>
SparseLu<T>::SparseLu(const HostCsr<T>& a, double free_bytes) {
    // A value and an index, with room for the copy that growing an array makes; and the panels' work space.
    constexpr double entry_bytes = 2 * (sizeof(T) + sizeof(int));
    const double room =
        (free_bytes - 64.0 * sizeof(T) * a.rows()) / entry_bytes - 2.0 * static_cast<double>(a.entries());
    const auto most = static_cast<Index>(std::clamp<double>(room, 0, most_factor_entries));
    const auto too_large = [&] {
        fail(
            "the LU factors of {} rows would pass {:.2g} entries, which is all that {} can hold; use --precond amg or "
            "ilu, or schwarz on more ranks",
            a.rows(), static_cast<double>(most),
            room < most_factor_entries ? "the free host memory" : "SuperLU's 32-bit indices");
    };
    if (a.entries() + a.rows() > most_matrix_entries) {
        fail("{} entries are more than SuperLU can take; use --precond amg or ilu, or schwarz on more ranks",
             a.entries());
    }
    if (a.entries() > most) too_large();
    factors_ = std::make_unique<Factors>(a);
    if (a.rows() == 0) return;
    Factors& f = *factors_;
    Compressed<T> rows = f.arrange(a);
    const Pattern pattern{rows.offsets, rows.indices};
    f.place = elimination_order(pattern);
    if (factor_entries(pattern, f.place, Pivots::diagonal, most) > most) too_large();
    // Where exchanging rows might overflow the memory, the matching alone has to keep the pivots large.
    const double threshold = factor_entries(pattern, f.place, Pivots::anywhere, most) <= most ? 0.01 : 0;

    f.singular = f.matching.unmatched > 0 || !f.factor(rows.transposed(), threshold);
    if (!f.singular) return;
    for (const double shift : {1e-10, 1e-6, 1e-2}) {
        for (int j = 0; j < f.n; ++j) {
            T& diagonal = rows.values[rows.offsets[j]];
            diagonal += diagonal == T{0} ? T{shift} : shift * diagonal;
        }
        if (f.factor(rows.transposed(), threshold)) return;
    }
    fail("SuperLU met a zero pivot however the diagonal was shifted; use --precond ilu");
}

template <Scalar T>
bool SparseLu<T>::singular() const {
    return factors_->singular;
}

// With B the matched and scaled matrix, B⁻ᴴ y = conj(B⁻ᵀ conj y).
template <Scalar T>
void SparseLu<T>::solve(std::span<T> x, bool adjoint) {
    Factors& f = *factors_;
    if (f.n == 0) return;
    const Matching& m = f.matching;
    for (int j = 0; j < f.n; ++j) {
        const LocalIndex row = m.row_of_column[j];
        f.work[j] = adjoint ? conjugate(x[j]) * m.column_scaling[j] : x[row] * m.row_scaling[row];
    }
    DNformat store{f.n, f.work.data()};
    SuperMatrix vector{SLU_DN, Factors::type, SLU_GE, f.n, 1, &store};
    int status = 0;
    (is_complex<T> ? zgstrs : dgstrs)(adjoint ? TRANS : NOTRANS, &f.l, &f.u, f.place.data(), f.pivot_rows.data(),
                                      &vector, &f.statistics, &status);
    if (status != 0) fail("SuperLU's solve refused its argument {}", -status);
    for (int j = 0; j < f.n; ++j) {
        const LocalIndex row = m.row_of_column[j];
        x[adjoint ? row : j] = adjoint ? conjugate(f.work[j]) * m.row_scaling[row] : f.work[j] * m.column_scaling[j];
    }
}

#else

template <Scalar T>
struct SparseLu<T>::Factors {};

template <Scalar T>
SparseLu<T>::SparseLu(const HostCsr<T>& /*a*/, double /*free_bytes*/) {
    refuse(
        "--precond schwarz and a sparse --method lu need SuperLU, which this build lacks; install libsuperlu-dev and "
        "build again, or use --precond ilu");
}

template <Scalar T>
bool SparseLu<T>::singular() const {
    return false;
}

template <Scalar T>
void SparseLu<T>::solve(std::span<T> /*x*/, bool /*adjoint*/) {}

#endif

template <Scalar T>
SparseLu<T>::~SparseLu() = default;

#define INSTANTIATE(T) template class SparseLu<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
