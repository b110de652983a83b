#pragma once

#include "matrix_solver.hpp"

namespace krylith::petsc {

/// How a solve ended, in PETSc's terms.
struct Outcome {
    KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
    std::vector<double> norms;  ///< of the residual, before the first iteration and after each

    [[nodiscard]] PetscInt iterations() const { return static_cast<PetscInt>(norms.size()) - 1; }
    /// A later solve has gone on from this one's x.
    void go_on(const Outcome& later);
};

/// A x = b as PETSc multiplies it, which has the last word on any x. All is collective.
class HostSystem {
public:
    /// y ≈ A⁻¹ r. False if that has failed.
    using Preconditioner = std::function<bool(Vec r, Vec y)>;

    HostSystem(Mat a, bool transposed, Vec b, Vec x);

    /// Both leave out what lies in a null space of A's that is orthogonal to its range.
    [[nodiscard]] double b_norm() const { return b_norm_; }
    double residual_norm();

    [[nodiscard]] double target(const Goal& goal) const { return std::max(goal.rtol * b_norm_, goal.atol); }
    /// Whether the rounding of x and b accounts for a residual of this norm.
    bool is_rounding(double residual);
    /// Whether x is as good as this precision makes any, and the goal asked for not much more.
    bool is_at_floor(double residual, const Goal& goal);

    /// Improves x by PETSc's flexible GMRES, until the true residual meets the goal.
    Outcome iterate(const Goal& goal, const Preconditioner& preconditioner);

private:
    void multiply(Vec x, Vec y) const;
    /// Sets the residual's array to A times these entries, each times a random number between -1 and 1.
    void multiply_scrambled(Owned<Vec> entries);

    Mat a_;
    bool transposed_;
    Vec b_;
    Vec x_;
    Owned<Vec> residual_;
    MatNullSpace outside_range_;
    double whole_b_norm_;
    double b_norm_;
};

/// The tolerances of a KSP, relative to b. `guess_norm` gives the norm of the guess's residual.
Goal goal_of(KSP ksp, double b_norm, const std::function<double()>& guess_norm);

/// Tells the method around a PC that `y` is no result, in both ways that PETSc's methods look for.
void fail_application(PC pc, Vec y);

/// Something is composed under this name with each KSP that a HostSystem makes.
constexpr const char* own_solver_key = "krylith_own_solver";

inline KSPConvergedReason reason_for_meeting(const Goal& goal, double residual) {
    return residual <= goal.atol ? KSP_CONVERGED_ATOL : KSP_CONVERGED_RTOL;
}

}  // namespace krylith::petsc
