#include "host_system.hpp"

#include <petsc/private/kspimpl.h>

#include <cmath>
#include <limits>

#include "hints.hpp"

namespace krylith::petsc {
namespace {

constexpr double rounding_margin = 8;
constexpr PetscInt host_restart = 100;

PetscErrorCode apply_in_shell(PC shell, Vec r, Vec y) {
    return boundary(shell, [&] {
        const HostSystem::Preconditioner* preconditioner = nullptr;
        check(PCShellGetContext(shell, &preconditioner));
        if (!(*preconditioner)(r, y)) fail_application(shell, y);
    });
}

/// It notes the norms after each iteration.
Owned<KSP> flexible_gmres(Mat a, const HostSystem::Preconditioner& preconditioner, std::vector<double>& norms) {
    Owned<KSP> gmres;
    PC shell = nullptr;
    check(KSPCreate(communicator_of(a), gmres.place()));
    check(KSPSetType(gmres, KSPFGMRES));
    check(KSPGMRESSetRestart(gmres, host_restart));
#if PETSC_VERSION_GE(3, 26, 0)
    check(KSPOrthogonalizationSetCGSRefinementType(gmres, KSP_ORTHOGONALIZATION_CGS_REFINE_IFNEEDED));
#else
    check(KSPGMRESSetCGSRefinementType(gmres, KSP_GMRES_CGS_REFINE_IFNEEDED));
#endif
    check(KSPSetOperators(gmres, a, a));
    check(KSPGetPC(gmres, &shell));
    check(PCSetType(shell, PCSHELL));
    check(PCShellSetContext(shell, const_cast<HostSystem::Preconditioner*>(&preconditioner)));
    check(PCShellSetApply(shell, apply_in_shell));
    check(PetscObjectCompose(PetscObject(KSP(gmres)), own_solver_key, PetscObject(shell)));
    const auto note = [](KSP ksp, PetscInt iteration, PetscReal norm, void* context) {
        return boundary(ksp, [&] {
            auto& noted = *static_cast<std::vector<double>*>(context);
            noted.resize(iteration + 1);
            noted.back() = static_cast<double>(norm);
        });
    };
    check(KSPMonitorSet(gmres, note, &norms, nullptr));
    return gmres;
}

}  // namespace

void Outcome::go_on(const Outcome& later) {
    reason = later.reason;
    if (later.iterations() > 0 || iterations() > 0) {
        if (later.iterations() == 0) norms.pop_back();
        norms.insert(norms.end(), later.norms.begin() + (later.iterations() > 0 ? 1 : 0), later.norms.end());
    } else {
        norms = later.norms;
    }
}

HostSystem::HostSystem(Mat a, bool transposed, Vec b, Vec x)
    : a_(a),
      transposed_(transposed),
      b_(b),
      x_(x),
      residual_(vector_like(b)),
      outside_range_(null_space_of(a, !transposed)),
      whole_b_norm_(norm_of(b)),
      b_norm_(whole_b_norm_) {
    if (outside_range_ == nullptr) outside_range_ = null_space_of(a, transposed);
    if (outside_range_ == nullptr) return;
    // It is orthogonal to the range if a product has no part in it. The tolerance is the library's.
    constexpr double tolerance = 2e-5;
    Owned<Vec> ones = vector_like(x);
    check(VecSet(ones, 1.0));
    multiply_scrambled(std::move(ones));
    const Owned<Vec> part = vector_like(b);
    check(VecCopy(residual_, part));
    check(MatNullSpaceRemove(outside_range_, part));
    check(VecAXPY(part, -1.0, residual_));
    if (!(norm_of(part) <= tolerance * norm_of(residual_))) {
        outside_range_ = nullptr;
        return;
    }
    check(VecCopy(b, part));
    check(MatNullSpaceRemove(outside_range_, part));
    b_norm_ = norm_of(part);
}

void HostSystem::multiply(Vec x, Vec y) const { check(transposed_ ? MatMultTranspose(a_, x, y) : MatMult(a_, x, y)); }

void HostSystem::multiply_scrambled(Owned<Vec> entries) {
    PetscInt first = 0;
    PetscInt end = 0;
    PetscScalar* values = nullptr;
    check(VecGetOwnershipRange(entries, &first, &end));
    check(VecGetArray(entries, &values));
    for (PetscInt i = first; i < end; ++i) {
        const std::size_t hash = std::hash<std::string_view>()({reinterpret_cast<const char*>(&i), sizeof i});
        values[i - first] *= static_cast<PetscReal>(static_cast<double>(hash % 2048) / 1024 - 1);
    }
    check(VecRestoreArray(entries, &values));
    multiply(entries, residual_);
}

double HostSystem::residual_norm() {
    multiply(x_, residual_);
    check(VecAYPX(residual_, -1.0, b_));
    if (outside_range_ != nullptr) check(MatNullSpaceRemove(outside_range_, residual_));
    return norm_of(residual_);
}

bool HostSystem::is_rounding(double residual) {
    Owned<Vec> copy = vector_like(x_);
    check(VecCopy(x_, copy));
    multiply_scrambled(std::move(copy));
    return residual <= rounding_margin * epsilon * (norm_of(residual_) + whole_b_norm_);
}

// An x that has grown along a nearly null direction has a floor of its own making, and a high one.
bool HostSystem::is_at_floor(double residual, const Goal& goal) {
    return target(goal) >= epsilon / 4 * b_norm_ && residual <= std::sqrt(epsilon) * whole_b_norm_ &&
           is_rounding(residual);
}

Outcome HostSystem::iterate(const Goal& goal, const Preconditioner& preconditioner) {
    Outcome outcome{.norms = {residual_norm()}};
    const double wanted = std::max(target(goal), outside_range_ != nullptr ? epsilon * whole_b_norm_ : 0);
    Owned<Mat> transpose;
    Owned<KSP> gmres;
    Outcome cycle;
    for (double before = HUGE_VAL;;) {
        const double residual = outcome.norms.back();
        const std::int64_t left = goal.max_iterations - outcome.iterations();
        if (!std::isfinite(residual)) return {KSP_DIVERGED_NANORINF, outcome.norms};
        if (residual <= wanted) return {reason_for_meeting(goal, residual), outcome.norms};
        if (left <= 0) return {KSP_DIVERGED_ITS, outcome.norms};
        if (residual > 0.5 * before)
            return {is_at_floor(residual, goal) ? KSP_CONVERGED_HAPPY_BREAKDOWN : KSP_DIVERGED_BREAKDOWN,
                    outcome.norms};
        before = residual;

        if (gmres == nullptr) {
            if (transposed_) check(MatCreateTranspose(a_, transpose.place()));
            gmres = flexible_gmres(transposed_ ? transpose : a_, preconditioner, cycle.norms);
        }
        const Owned<Vec> step = vector_like(x_);
        const auto limit = static_cast<PetscInt>(std::min<std::int64_t>(left, std::numeric_limits<PetscInt>::max()));
        // Its own estimate cannot be trusted much further than this in one go.
        const auto rtol = static_cast<PetscReal>(std::max(0.9 * wanted / residual, 1000 * epsilon));
        check(KSPSetTolerances(gmres, rtol, 0, PETSC_DEFAULT, limit));
        cycle.norms = {residual};
        check(KSPSolve(gmres, residual_, step));
        check(KSPGetConvergedReason(gmres, &cycle.reason));
        if (cycle.reason == KSP_DIVERGED_PC_FAILED || cycle.reason == KSP_DIVERGED_NANORINF)
            return {cycle.reason, outcome.norms};
        if (MatNullSpace space = null_space_of(a_, transposed_)) check(MatNullSpaceRemove(space, step));
        check(VecAXPY(x_, 1.0, step));
        // A difference quotient is not linear, so no residual is truer than the method's own.
        if (cycle.reason < 0 || !has_type(a_, {MATMFFD}) || cycle.norms.back() > wanted)
            cycle.norms.back() = residual_norm();
        outcome.go_on(cycle);
    }
}

Goal goal_of(KSP ksp, double b_norm, const std::function<double()>& guess_norm) {
    Goal goal{static_cast<double>(ksp->rtol), static_cast<double>(ksp->abstol), ksp->max_it};
    if (ksp->guess_zero || ksp->converged != KSPConvergedDefault || ksp->cnvP == nullptr) return goal;
    const auto& test = *static_cast<const KSPConvergedDefaultCtx*>(ksp->cnvP);
    if (b_norm > 0 && !test.initialrtol && !test.mininitialrtol) return goal;
    const double guess = guess_norm();
    const double reference = test.mininitialrtol && b_norm > 0 ? std::min(guess, b_norm) : guess;
    if (!std::isfinite(reference)) return goal;
    if (b_norm > 0) {
        goal.rtol = std::min(goal.rtol * reference / b_norm, 1.0);
    } else {
        goal.atol = std::max(goal.atol, goal.rtol * reference);
    }
    return goal;
}

void fail_application(PC pc, Vec y) {
    check(PCSetFailedReason(pc, PC_SUBPC_ERROR));
    PetscInt count = 0;
    PetscScalar* values = nullptr;
    check(VecGetLocalSize(y, &count));
    check(VecGetArray(y, &values));
    std::fill_n(values, count, std::numeric_limits<PetscReal>::infinity());
    check(VecRestoreArray(y, &values));
}

}  // namespace krylith::petsc
