#include "solver/eigensolver.hpp"

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "linalg/structure.hpp"
#include "solver/basis_study.hpp"

namespace krylith {
namespace {

int subspace_size(const Settings& settings, int count, Index rows) {
    if (count > rows) refuse("--count is {}, but a matrix of {} rows has no more eigenvalues than that", count, rows);
    const Index least = std::min<Index>(rows, count + least_spare_steps);
    if (settings.restart && *settings.restart < least) {
        refuse("--restart is {}, but --count {} needs at least {}", *settings.restart, count, least);
    }
    if (settings.max_iterations < least) {
        refuse("--max-iterations is {}, but --count {} needs at least {}", settings.max_iterations, count, least);
    }
    const Index usual = std::clamp(2 * count + 20, 40, 1000);
    return static_cast<int>(std::min<Index>({settings.restart.value_or(usual), rows, settings.max_iterations}));
}

template <class Stored>
DenseBlock<Stored> user_block(const Communicator& ranks, Index global_rows, Index rows, int columns) {
    DenseBlock<Stored> block{global_rows, ranks.sum_before(rows), rows, columns, {}};
    ranks.agree([&] { block.values.resize(rows * columns); });
    return block;
}

template <class T>
DenseBlock<T> download_vectors(const System<T>& system, const Vectors<T>& vectors, int count) {
    const Matrix<T>& a = system.matrix();
    DenseBlock<T> block = user_block<T>(a.context().ranks(), a.range().global, system.user_rows(), count);
    for (int j = 0; j < count; ++j) system.download(vectors.column(j), block.values.data() + j * block.rows);
    return block;
}

/// From the real and imaginary parts that the columns of a conjugate pair hold.
DenseBlock<ComplexDouble> join_pairs(const Communicator& ranks, const DenseBlock<double>& parts,
                                     std::span<const ComplexDouble> values) {
    const auto count = static_cast<int>(values.size());
    auto vectors = user_block<ComplexDouble>(ranks, parts.global_rows, parts.rows, count);
    for (int j = 0; j < count; ++j) {
        for (Index i = 0; i < parts.rows; ++i) {
            vectors(i, j) = values[j].im > 0   ? ComplexDouble{parts(i, j), parts(i, j + 1)}
                            : values[j].im < 0 ? conjugate(vectors(i, j - 1))
                                               : ComplexDouble{parts(i, j)};
        }
    }
    return vectors;
}

}  // namespace

template <Scalar T>
EigenTask plan_eigensolve(const System<T>& system, const Settings& settings, int count, Which which) {
    const int size = subspace_size(settings, count, system.matrix().range().global);
    const bool hermitian = analyse(system.matrix()).hermitian;
    if (hermitian && (which == Which::largest_imaginary || which == Which::smallest_imaginary)) {
        refuse("the matrix is {}, so its eigenvalues are real; let --which rank them by magnitude or by real part",
               is_complex<T> ? "Hermitian" : "symmetric");
    }
    return {.count = count,
            .which = which,
            .hermitian = hermitian,
            .size = size,
            .basis = choose_basis(system, settings, size),
            .rtol = settings.rtol,
            .atol = settings.atol,
            .max_steps = settings.max_iterations};
}

template <Scalar T>
EigenSolution find_eigenpairs(const System<T>& system, EigenTask task, bool keep_vectors) {
    Matrix<T>& a = system.matrix();
    const Communicator& ranks = a.context().ranks();
    const Stopwatch watch;
    task.atol = std::ldexp(task.atol, -a.exponent());
    EigenPairs<T> pairs = krylov_schur<T>(a, task);
    a.context().device().wait();

    EigenSolution solution;
    solution.solve_seconds = ranks.max(watch.seconds());
    for (int j = 0; j < task.count; ++j) {
        solution.values.push_back(times_power_of_two(pairs.values[j], a.exponent()));
        solution.residuals.push_back(std::ldexp(pairs.residuals[j], a.exponent()));
        if (!is_finite(solution.values.back()))
            refuse("an eigenvalue is beyond double precision; scale the matrix down");
    }
    solution.relative_residual = pairs.relative_residual;
    solution.outcome = pairs.outcome;
    solution.steps = pairs.steps;
    solution.restarts = pairs.restarts;
    solution.messages = pairs.messages;
    solution.notes = std::move(pairs.notes);
    if (std::ssize(pairs.values) > task.count) {
        solution.notes.emplace_back("the conjugate of the last eigenvalue is one too, and lies beyond --count");
    }
    if (!keep_vectors) return solution;

    DenseBlock<T> vectors = download_vectors(system, pairs.vectors, static_cast<int>(pairs.values.size()));
    if constexpr (is_complex<T>) {
        solution.complex_vectors = std::move(vectors);
    } else if (task.hermitian) {
        solution.real_vectors = std::move(vectors);
    } else {
        solution.complex_vectors = join_pairs(ranks, vectors, std::span(pairs.values).first(task.count));
    }
    return solution;
}

#define INSTANTIATE(T)                                                                 \
    template EigenTask plan_eigensolve(const System<T>&, const Settings&, int, Which); \
    template EigenSolution find_eigenpairs(const System<T>&, EigenTask, bool);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
