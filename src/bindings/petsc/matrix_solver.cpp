#include "matrix_solver.hpp"

#include <cmath>

#include "hints.hpp"
#include "options.hpp"
#include "rows.hpp"

namespace krylith::petsc {
namespace {

constexpr double exact_rtol = 1e-12;
constexpr std::int64_t patience_with_other_matrix = 500;  ///< iterations

template <class... T>
std::size_t hash_of(std::size_t hash, const std::vector<T>&... arrays) {
    const auto add = [&](const void* data, std::size_t bytes) {
        hash = hash * 1'000'003 + std::hash<std::string_view>()({static_cast<const char*>(data), bytes});
    };
    (add(arrays.data(), arrays.size() * sizeof(T)), ...);
    return hash;
}

bool is_finite(std::span<const Scalar> values) {
    return std::ranges::all_of(
        values, [](Scalar value) { return std::isfinite(std::real(value)) && std::isfinite(std::imag(value)); });
}

/// The library computes with infinities, which -fp_trap would take for faults.
class NoTraps {
public:
    NoTraps() { check(PetscFPTrapPush(PETSC_FP_TRAP_OFF)); }
    NoTraps(const NoTraps&) = delete;
    ~NoTraps() { static_cast<void>(PetscFPTrapPop()); }
};

void require_square(Mat a) {
    PetscInt rows = 0;
    PetscInt columns = 0;
    check(MatGetSize(a, &rows, &columns));
    if (rows != columns) {
        throw InputError("the matrix has " + std::to_string(rows) + " rows and " + std::to_string(columns) +
                         " columns, but must be square; use -ksp_type lsqr");
    }
    check(MatGetLocalSize(a, &rows, &columns));
    if (on_any_rank(a, rows != columns))
        throw InputError(
            "the matrix's rows and columns are split differently over the ranks; give both the same sizes");
}

PetscInt global_rows(Mat a) {
    PetscInt rows = 0;
    check(MatGetSize(a, &rows, nullptr));
    return rows;
}

Report ended_at_once(const char* reason, double residual) {
    Report report;
    report.reason = reason;
    report.converged = report.reason == "converged";
    report.residual_history = {report.relative_residual = residual};
    return report;
}

std::vector<Scalar> columns_of(Mat dense, PetscInt count) {
    std::vector<Scalar> values;
    for (PetscInt j = 0; j < count; ++j) {
        Vec column = nullptr;
        check(MatDenseGetColumnVecRead(dense, j, &column));
        append_entries(column, values);
        check(MatDenseRestoreColumnVecRead(dense, j, &column));
    }
    return values;
}

void store(std::span<const Scalar> values, Vec to) {
    PetscScalar* entries = nullptr;
    check(VecGetArray(to, &entries));
    std::ranges::transform(values, entries, narrowed);
    check(VecRestoreArray(to, &entries));
}

}  // namespace

Goal Goal::under(const Options& options) const {
    Goal goal = *this;
    const auto take = [&]<class Number>(const char* name, Number& number) {
        if (!options.given().contains(name)) return false;
        std::string text = options.get(name);
        std::ranges::replace(text, 'd', 'e');  // Fortran's exponent
        number = static_cast<Number>(std::strtod(text.c_str(), nullptr));
        return true;
    };
    if (take("rtol", goal.rtol)) goal.exact = false;
    if (take("atol", goal.atol)) goal.exact = false;
    take("max-iterations", goal.max_iterations);
    return goal;
}

void MatrixSolver::set_options(Options options) {
    if (options.given() != options_.given()) forget();
    options_ = std::move(options);
}

void MatrixSolver::follow(const Problem& problem, bool distrusts) {
    std::vector<std::int64_t> state{problem.keeps_p && problem.p != nullptr};
    append_state(problem.a, state);
    if (problem.p != nullptr && !problem.keeps_p) append_state(problem.p, state);
    append_hint_state(problem.a, problem.pc, state);
    if (!on_any_rank(problem.a, distrusts || state != kept_.state)) return;
    require_square(problem.a);
    kept_.state.clear();
    if (global_rows(problem.a) > 0) insist(problem, [&] { load(problem); });
    kept_.state = std::move(state);
}

void MatrixSolver::load(const Problem& problem) {
    Mat a = problem.a;
    Rows rows = rows_of(a);
    kept_.is_finite = !on_any_rank(a, !is_finite(rows.values));
    if (!kept_.is_finite) return;
    Guides known = guides_of(a, problem.pc);
    const VectorSet null_vectors = null_vectors_of(a, false);
    const std::size_t pattern = hash_of(0, rows.offsets, rows.columns);
    const std::size_t entries = hash_of(pattern, rows.values);
    Hashes hashes{hash_of(pattern + known.block_size, known.near_null.values, known.fields, known.coordinates,
                          known.gradient_columns, known.gradient_values),
                  hash_of(entries + null_vectors.count, null_vectors.values, null_vectors_of(a, true).values),
                  kept_.hashes.other_matrix};
    if (on_any_rank(a, hashes.structure != kept_.hashes.structure)) {
        kept_ = {};
        kept_.hashes.structure = hashes.structure;
    }
    const bool is_new = !kept_.solver;

    Rows other;
    if (is_new || !problem.keeps_p) {
        if (problem.p != nullptr && (kept_.left_out & other_matrix) == 0) other = rows_of(problem.p);
        hashes.other_matrix = hash_of(hash_of(0, other.offsets, other.columns), other.values);
        if (other.offsets.empty() || !on_any_rank(a, hashes.other_matrix != entries)) {
            other = {};
            hashes.other_matrix = 0;
        }
    }
    const bool other_is_new = is_new || on_any_rank(a, hashes.other_matrix != kept_.hashes.other_matrix);
    if (!other_is_new && !on_any_rank(a, hashes.values != kept_.hashes.values)) return;
    kept_.given = (known.empty() ? 0U : guides) | (null_vectors.count == 0 ? 0U : null_space) |
                  (hashes.other_matrix == 0 ? 0U : other_matrix);

    const NoTraps no_traps;
    if (is_new) {
        if ((kept_.left_out & guides) != 0) known = {};
        Options options = options_;
        if (known.block_size > 1 && !options.given().contains("block-size"))
            options.set("block-size", known.block_size);
        if (!options.given().contains("max-iterations"))
            options.set("max-iterations", std::to_string(problem.max_iterations));
        kept_.tolerances.reset();
        known.hand_to(kept_.solver.emplace(communicator_of(a), options));
        known = {};
    }
    try {
        if ((kept_.left_out & null_space) == 0) kept_.solver->set_null_space(null_vectors.values, null_vectors.count);
        if (other_is_new) kept_.solver->set_preconditioner_matrix(other.view());
        other = {};
        CsrRows<Scalar> matrix = rows.view();
        matrix.copied = [&] { rows = {}; };
        is_new ? kept_.solver->setup(matrix) : kept_.solver->update(matrix);
    } catch (...) {
        kept_.solver.reset();
        throw;
    }
    kept_.hashes = hashes;
    kept_.has_transposed = false;
    ++loads_[is_new ? 0 : 1];
}

void MatrixSolver::insist(const Problem& problem, const std::function<void()>& work) {
    std::string first_refusal;
    try {
        return work();
    } catch (const InputError& error) {
        first_refusal = error.what();
    }
    const unsigned before = kept_.left_out;
    const unsigned in_use = kept_.given & ~before;
    for (unsigned without = 1; without <= in_use; ++without) {
        if ((without & ~in_use) != 0) continue;
        kept_.solver.reset();
        kept_.left_out = before | without;
        try {
            load(problem);
            work();
            kept_.why_left_out = first_refusal;
            return;
        } catch (const InputError&) {
            continue;
        }
    }
    kept_ = {};
    throw InputError(first_refusal);
}

// Aᵀ x = b is Aᴴ conj(x) = conj(b).
Report MatrixSolver::solve_transposed(Mat a, std::span<const Scalar> b, std::span<Scalar> x, int count) {
    if (!kept_.has_transposed && (kept_.left_out & null_space) == 0) {
        const VectorSet null_vectors = null_vectors_of(a, true);
        kept_.solver->set_null_space(null_vectors.values, null_vectors.count);
    }
    kept_.has_transposed = true;
    if (std::is_floating_point_v<Scalar>) return kept_.solver->solve_adjoint(b, x, count);
    std::vector<Scalar> own_b(b.size());
    std::vector<Scalar> own_x(x.size());
    std::ranges::transform(b, own_b.begin(), conjugated);
    std::ranges::transform(x, own_x.begin(), conjugated);
    Report report = kept_.solver->solve_adjoint(own_b, own_x, count);
    std::ranges::transform(own_x, x.begin(), conjugated);
    return report;
}

Report MatrixSolver::solve(const Problem& problem, const Goal& goal, std::span<const Scalar> b, std::span<Scalar> x,
                           int count) {
    if (global_rows(problem.a) == 0 || count == 0) return ended_at_once("converged", 0);
    if (!kept_.is_finite || on_any_rank(problem.a, !is_finite(b) || !is_finite(x)))
        return *(last_ = ended_at_once("not_finite", HUGE_VAL));

    Report report;
    std::vector<double> history;
    const auto uses_other_matrix = [&] { return (kept_.given & ~kept_.left_out & other_matrix) != 0; };
    // A preconditioner from another matrix is the only one that is tried. Those from A itself have their fallbacks.
    const bool is_on_trial = uses_other_matrix() && !options_.given().contains("precond") &&
                             goal.max_iterations > 2 * patience_with_other_matrix;
    const auto run = [&](double rtol, double atol) {
        const std::int64_t limit =
            is_on_trial && uses_other_matrix() ? patience_with_other_matrix : goal.max_iterations;
        const std::int64_t left = limit - std::max<std::int64_t>(std::ssize(history) - 1, 0);
        insist(problem, [&] {
            const NoTraps no_traps;
            if (const std::tuple tolerances{rtol, atol, left}; tolerances != kept_.tolerances) {
                kept_.solver->set_tolerances(rtol, atol, left);
                kept_.tolerances = tolerances;
            }
            report = problem.transposed ? solve_transposed(problem.a, b, x, count) : kept_.solver->solve(b, x, count);
        });
        if (report.residual_history.empty()) report.residual_history = {report.relative_residual};
        if (!history.empty()) history.pop_back();
        history.insert(history.end(), report.residual_history.begin(), report.residual_history.end());
    };
    const auto aim = [&] {
        if (goal.exact) run(std::min(goal.rtol, std::max(exact_rtol, epsilon)), 0);
        if (!goal.exact || (!report.converged && report.reason != "stopped")) run(goal.rtol, goal.atol);
    };
    aim();
    const bool is_stuck =
        report.reason == "iteration_limit"
            ? is_on_trial
            : !report.converged && report.reason != "stopped" && report.equilibrated_residual > std::sqrt(DBL_EPSILON);
    if (is_stuck && uses_other_matrix()) {
        kept_.solver.reset();
        kept_.left_out |= other_matrix;
        kept_.why_left_out = "the solve made too little progress with the second matrix of KSPSetOperators";
        insist(problem, [&] { load(problem); });
        aim();
    }
    report.iterations = std::ssize(history) - 1;
    report.residual_history = std::move(history);
    if (kept_.left_out != 0)
        report.notes.push_back("some of what PETSc knows was left out, since " + kept_.why_left_out);
    last_ = report;
    return report;
}

Report MatrixSolver::solve(const Problem& problem, const Goal& goal, Vec b, Vec x) {
    if (sizeof(PetscScalar) != sizeof(Scalar)) {
        std::vector<Scalar> wide_b;
        std::vector<Scalar> wide_x;
        append_entries(b, wide_b);
        append_entries(x, wide_x);
        Report report = solve(problem, goal, wide_b, wide_x, 1);
        store(wide_x, x);
        return report;
    }
    struct Arrays {
        Vec b;
        Vec x;
        const PetscScalar* of_b = nullptr;
        PetscScalar* of_x = nullptr;
        ~Arrays() {
            if (of_b != nullptr) static_cast<void>(VecRestoreArrayRead(b, &of_b));
            static_cast<void>(VecRestoreArray(x, &of_x));
        }
    } arrays{b, x};
    check(VecGetArray(x, &arrays.of_x));
    check(VecGetArrayRead(b, &arrays.of_b));
    std::array<PetscInt, 2> lengths{};
    check(VecGetLocalSize(b, &lengths[0]));
    check(VecGetLocalSize(x, &lengths[1]));
    return solve(problem, goal, {reinterpret_cast<const Scalar*>(arrays.of_b), std::size_t(lengths[0])},
                 {reinterpret_cast<Scalar*>(arrays.of_x), std::size_t(lengths[1])}, 1);
}

Report MatrixSolver::solve(const Problem& problem, const Goal& goal, Mat b, Mat x) {
    PetscInt count = 0;
    check(MatGetSize(b, nullptr, &count));
    std::vector<Scalar> solutions = columns_of(x, count);
    Report report = solve(problem, goal, columns_of(b, count), solutions, static_cast<int>(count));
    for (PetscInt j = 0; j < count; ++j) {
        const std::size_t rows = solutions.size() / count;
        Vec column = nullptr;
        check(MatDenseGetColumnVec(x, j, &column));
        store(std::span(solutions).subspan(j * rows, rows), column);
        check(MatDenseRestoreColumnVec(x, j, &column));
    }
    return report;
}

void MatrixSolver::view(PetscViewer viewer, const std::string& prefix) const {
    if (!has_type(viewer, {PETSCVIEWERASCII})) return;
    const auto print = [&](const char* label, const std::string& text) {
        check(PetscViewerASCIIPrintf(viewer, "  %s: %s\n", label, in_petsc_words(text, prefix).c_str()));
    };
    for (const auto& [name, value] : options_.given()) print("option", "--" + std::string(name).append(" ") + value);
    check(PetscViewerASCIIPrintf(viewer, "  set-ups: %d, updates: %d\n", loads_[0], loads_[1]));
    if (!last_) return;
    const Report& report = *last_;
    check(PetscViewerASCIIPrintf(viewer, "  last solve: %s after %lld iterations, relative residual %.2e\n",
                                 report.reason.c_str(), static_cast<long long>(report.iterations),
                                 report.relative_residual));
    if (report.method.empty()) return;
    print("method", report.method + ", in " + report.precision + " precision");
    print("preconditioner", report.preconditioner);
    print("device", report.device);
    if (const std::string size = report.settings.get("block-size"); size != "auto") print("block size", size);
    check(PetscViewerASCIIPrintf(viewer, "  seconds: upload %.3g, set-up %.3g, solve %.3g, download %.3g\n",
                                 report.seconds.upload, report.seconds.setup, report.seconds.solve,
                                 report.seconds.download));
    if (!report.diagnosis.empty()) print("diagnosis", report.diagnosis);
    for (const std::string& note : report.notes) print("note", note);
}

}  // namespace krylith::petsc
