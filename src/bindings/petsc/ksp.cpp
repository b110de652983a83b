// The KSP "krylith": the whole solve is Krylith's, and PETSc's own product checks it.

#include <petsc/private/kspimpl.h>

#include <cmath>

#include "hints.hpp"
#include "host_system.hpp"
#include "idle_pc.hpp"
#include "options.hpp"
#include "rows.hpp"
#include "types.hpp"

namespace krylith::petsc {
namespace {

/// Of a solve with the second matrix, inside flexible GMRES on the first.
constexpr Goal goal_as_preconditioner{.rtol = 1e-2};

class KrylithKsp {
public:
    explicit KrylithKsp(KSP ksp) : ksp_(ksp) {}

    void read_options() {
        solver_.set_options(options_of(ksp_));
        has_options_ = true;
        listen_for_hints(pc());
    }

    void set_up() {
        if (!has_options_) read_options();
        if (ksp_->normtype != KSP_NORM_NONE) ksp_->normtype = KSP_NORM_UNPRECONDITIONED;
        const Problem now = problem(ksp_->transpose_solve);
        if (now.a == nullptr) return idle_.wake();
        idle_.rest(pc());
        PetscBool is_assembled = PETSC_FALSE;
        check(MatAssembled(now.a, &is_assembled));
        if (is_assembled) solver_.follow(now);
    }

    void solve() {
        HostSystem system(matrix(), ksp_->transpose_solve, ksp_->vec_rhs, ksp_->vec_sol);
        Outcome outcome{.norms = {ksp_->guess_zero ? system.b_norm() : system.residual_norm()}};
        Goal goal = wanted(goal_of(ksp_, system.b_norm(), [&] { return outcome.norms.front(); }));
        std::size_t shown = 0;
        show(outcome, shown);
        KSPConvergedReason verdict = ask_own_test(outcome);
        while (verdict == KSP_CONVERGED_ITERATING) {
            const Outcome more = improve(system, ksp_->vec_rhs, ksp_->vec_sol, goal, ksp_->transpose_solve);
            outcome.go_on(more);
            show(outcome, shown);
            verdict = outcome.reason;
            if (verdict < 0 || !has_own_test()) break;
            // The program's test may ask for more than the tolerances.
            verdict = ask_own_test(outcome);
            goal = {0.01 * outcome.norms.back() / system.b_norm(), 0, goal.max_iterations - more.iterations()};
            if (verdict == KSP_CONVERGED_ITERATING &&
                !(outcome.reason != KSP_CONVERGED_HAPPY_BREAKDOWN && goal.rtol > 0))
                verdict = KSP_DIVERGED_BREAKDOWN;
        }
        conclude(verdict, outcome.iterations(), outcome.norms.back());
    }

    /// All columns at once, and then each alone that PETSc's product finds wanting.
    void solve_columns(Mat b, Mat x) {
        const bool transposed = PETSC_VERSION_GE(3, 19, 0) && ksp_->transpose_solve;
        const Goal goal = wanted({double(ksp_->rtol), double(ksp_->abstol), ksp_->max_it});
        Report together;
        if (const Problem now = problem(transposed); now.a == matrix()) {
            solver_.follow(now);
            together = solver_.solve(now, goal, b, x);
        }
        PetscInt count = 0;
        check(MatGetSize(b, nullptr, &count));
        KSPConvergedReason worst = KSP_CONVERGED_RTOL;
        PetscInt most = 0;
        double largest = 0;
        for (PetscInt j = 0; j < count; ++j) {
            Vec b_column = nullptr;
            Vec x_column = nullptr;
            check(MatDenseGetColumnVecRead(b, j, &b_column));
            check(MatDenseGetColumnVec(x, j, &x_column));
            HostSystem system(matrix(), transposed, b_column, x_column);
            Outcome outcome{KSP_CONVERGED_RTOL, {system.residual_norm()}};
            if (!together.converged || !(outcome.norms.back() <= system.target(goal))) {
                Goal rest = goal;
                rest.max_iterations -= together.iterations;
                outcome = improve(system, b_column, x_column, rest, transposed);
            }
            check(MatDenseRestoreColumnVec(x, j, &x_column));
            check(MatDenseRestoreColumnVecRead(b, j, &b_column));
            worst = std::min(worst, outcome.reason);
            most = std::max(most, outcome.iterations());
            largest = std::max(largest, outcome.norms.back());
        }
        conclude(worst, static_cast<PetscInt>(together.iterations) + most, largest);
    }

    void view(PetscViewer viewer) const {
        if (host_role_ != nullptr && has_type(viewer, {PETSCVIEWERASCII}))
            check(PetscViewerASCIIPrintf(viewer, "  PETSc's flexible GMRES iterated on the host, %s\n", host_role_));
        solver_.view(viewer, prefix_of(ksp_));
    }

    void reset() {
        idle_.wake();
        solver_.forget();
    }

private:
    [[nodiscard]] PC pc() const {
        PC found = nullptr;
        check(KSPGetPC(ksp_, &found));
        return found;
    }

    [[nodiscard]] Mat matrix() const {
        Mat a = nullptr;
        check(KSPGetOperators(ksp_, &a, nullptr));
        return a;
    }

    /// For an operator without entries it has the second matrix in its place, or none.
    [[nodiscard]] Problem problem(bool transposed) const {
        Problem now{.pc = pc(), .transposed = transposed, .keeps_p = pc()->reusepreconditioner == PETSC_TRUE};
        now.max_iterations = wanted({.max_iterations = ksp_->max_it}).max_iterations;
        check(KSPGetOperators(ksp_, &now.a, &now.p));
        if (now.p == now.a || !has_entries(now.p)) now.p = nullptr;
        if (!has_entries(now.a)) now.a = std::exchange(now.p, nullptr);
        return now;
    }

    /// A program that has asked for factors expects their accuracy, and has no iteration limit in mind.
    [[nodiscard]] Goal wanted(Goal goal) const {
        if (is_factorisation(pc()) && !only_counts_steps(ksp_) && pc()->mat == pc()->pmat) {
            goal.exact = true;
            goal.max_iterations = std::max(goal.max_iterations, Goal().max_iterations);
        }
        return goal.under(solver_.options());
    }

    Outcome improve(HostSystem& system, Vec b, Vec x, const Goal& goal, bool transposed) {
        const Problem now = problem(transposed);
        host_role_ = nullptr;
        if (now.a == nullptr) {
            host_role_ = "with the PC below, since neither matrix has entries";
            return system.iterate(goal, [&](Vec r, Vec y) {
                check(transposed ? PCApplyTranspose(pc(), r, y) : PCApply(pc(), r, y));
                return true;
            });
        }
        Outcome outcome{.norms = {0}};
        Goal rest = goal;
        // The program may have changed the matrix's arrays behind PETSc's back, or given it another product.
        for (const bool distrusts : {false, true}) {
            if (now.a != matrix()) break;
            solver_.follow(now, distrusts);
            const Report report = solver_.solve(now, rest, b, x);
            outcome.go_on(judged(system, report, goal));
            if (outcome.reason != KSP_CONVERGED_ITERATING) return outcome;
            rest.max_iterations -= report.iterations;
        }
        host_role_ = "around Krylith, since the operator is not given by entries";
        if (!now.keeps_p || !solver_.has_followed()) solver_.follow(now);
        outcome.go_on(system.iterate(rest, [&](Vec r, Vec y) {
            check(VecSet(y, 0.0));
            return solver_.solve(now, goal_as_preconditioner, r, y).relative_residual < 1;
        }));
        return outcome;
    }

    /// It is still iterating if PETSc's product does not bear the report out.
    Outcome judged(HostSystem& system, const Report& report, const Goal& goal) {
        if (report.reason == "not_finite") return {KSP_DIVERGED_NANORINF, {HUGE_VAL}};
        Outcome outcome{.norms = report.residual_history};
        for (double& norm : outcome.norms) norm *= system.b_norm();
        const double claimed = std::max(outcome.norms.back(), system.target(goal));
        const double residual = outcome.norms.back() = system.residual_norm();
        if (!(residual <= 1.01 * claimed) && !system.is_rounding(residual)) return outcome;

        if (report.converged) {
            outcome.reason = reason_for_meeting(goal, residual);
        } else if (report.reason == "iteration_limit" || report.reason == "stopped") {
            outcome.reason = KSP_DIVERGED_ITS;
        } else if (report.equilibrated_residual <= std::sqrt(epsilon) && system.is_at_floor(residual, goal)) {
            outcome.reason = KSP_CONVERGED_HAPPY_BREAKDOWN;
        } else {
            outcome.reason = KSP_DIVERGED_BREAKDOWN;
            warn_once(report.diagnosis, has_told_failure_);
        }
        // Whoever asks for less than PETSc's default does not expect many digits.
        for (const std::string& note : report.notes) {
            if (note.starts_with("warning:") && outcome.reason > 0 && goal.rtol < 1e-5) warn_once(note, has_warned_);
        }
        return outcome;
    }

    void warn_once(const std::string& text, bool& has_done) const {
        if (text.empty() || std::exchange(has_done, true)) return;
        check(PetscFPrintf(communicator_of(ksp_), PETSC_STDERR, "Krylith: %s\n",
                           in_petsc_words(text, prefix_of(ksp_)).c_str()));
    }

    /// The device runs its iterations without the host, so the monitors get them afterwards.
    void show(const Outcome& outcome, std::size_t& shown) const {
        for (; shown < outcome.norms.size(); ++shown) {
            ksp_->its = static_cast<PetscInt>(shown);
            ksp_->rnorm = static_cast<PetscReal>(outcome.norms[shown]);
            check(KSPLogResidualHistory(ksp_, ksp_->rnorm));
            check(KSPMonitor(ksp_, ksp_->its, ksp_->rnorm));
        }
    }

    [[nodiscard]] bool has_own_test() const {
        return ksp_->converged != KSPConvergedDefault && ksp_->converged != KSPConvergedSkip;
    }

    [[nodiscard]] KSPConvergedReason ask_own_test(const Outcome& outcome) const {
        KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
        const auto norm = static_cast<PetscReal>(outcome.norms.back());
        if (has_own_test()) check(ksp_->converged(ksp_, outcome.iterations(), norm, &reason, ksp_->cnvP));
        return reason;
    }

    void conclude(KSPConvergedReason reason, PetscInt iterations, double residual) const {
        ksp_->reason = reason == KSP_DIVERGED_ITS && only_counts_steps(ksp_) ? KSP_CONVERGED_ITS : reason;
        ksp_->its = iterations;
        ksp_->rnorm = static_cast<PetscReal>(residual);
    }

    KSP ksp_;
    MatrixSolver solver_;
    IdlePc idle_;
    bool has_options_ = false;
    bool has_warned_ = false;
    bool has_told_failure_ = false;
    const char* host_role_ = nullptr;  ///< in the last solve
};

template <auto Member, class... Arguments>
PetscErrorCode on_ksp(KSP ksp, Arguments... arguments) {
    return boundary(ksp, [&] { (static_cast<KrylithKsp*>(ksp->data)->*Member)(arguments...); });
}

PetscErrorCode give_solution(KSP ksp, Vec place, Vec* solution) {
    if (solution != nullptr) *solution = place != nullptr ? place : ksp->vec_sol;
    return place != nullptr ? VecCopy(ksp->vec_sol, place) : PetscErrorCode(0);
}

}  // namespace

bool only_counts_steps(KSP ksp) {
    if (ksp->normtype == KSP_NORM_NONE || ksp->converged == KSPConvergedSkip) return true;
    return ksp->converged == KSPConvergedDefault && ksp->cnvP != nullptr &&
           static_cast<const KSPConvergedDefaultCtx*>(ksp->cnvP)->convmaxits;
}

PetscErrorCode create_ksp(KSP ksp) {
    return boundary(ksp, [&] {
        // Whichever norm and side the program names, the true residual decides.
        for (const KSPNormType norm :
             {KSP_NORM_UNPRECONDITIONED, KSP_NORM_PRECONDITIONED, KSP_NORM_NATURAL, KSP_NORM_NONE}) {
            for (const PCSide side : {PC_LEFT, PC_RIGHT, PC_SYMMETRIC})
                check(KSPSetSupportedNorm(ksp, norm, side,
                                          1 + 2 * (norm == KSP_NORM_UNPRECONDITIONED) + (side == PC_LEFT)));
        }
        ksp->data = std::make_unique<KrylithKsp>(ksp).release();
        ksp->setupnewmatrix = PETSC_TRUE;
        ksp->ops->setfromoptions = [](KSP self, auto /*items*/) { return on_ksp<&KrylithKsp::read_options>(self); };
        ksp->ops->setup = on_ksp<&KrylithKsp::set_up>;
        ksp->ops->solve = on_ksp<&KrylithKsp::solve>;
        ksp->ops->matsolve = on_ksp<&KrylithKsp::solve_columns, Mat, Mat>;
        ksp->ops->view = on_ksp<&KrylithKsp::view, PetscViewer>;
        ksp->ops->reset = on_ksp<&KrylithKsp::reset>;
        ksp->ops->buildsolution = give_solution;
        ksp->ops->buildresidual = KSPBuildResidualDefault;
        ksp->ops->destroy = [](KSP self) {
            const std::unique_ptr<KrylithKsp> state(static_cast<KrylithKsp*>(std::exchange(self->data, nullptr)));
            return boundary(self, [&] { state->reset(); });
        };
    });
}

}  // namespace krylith::petsc
