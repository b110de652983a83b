"""Tolerances, reasons, monitors and options; and Krylith inside PETSc's own solvers."""

import numpy as np
import pytest
from petsc4py import PETSc
from scipy import sparse
from systems import Reason, assert_solves, floating, gathered, grid, load, matrix, refusal_of, residual, solver, view_of

WHOLE = grid(16, wind=0.3)


def solved(ksp, x=None):
    b = load(ksp.getOperators()[0])
    x = x or b.duplicate()
    ksp.solve(b, x)
    return b, x


def test_tolerances_change_without_a_new_set_up():
    ksp = solver(matrix(WHOLE), krylith_precond="jacobi", krylith_recycle="off")
    counts = []
    for rtol in (1e-2, 1e-10):
        ksp.setTolerances(rtol=rtol)
        assert_solves(ksp, WHOLE)
        counts.append(ksp.its)
    assert 0 < counts[0] < counts[1]
    assert ksp.getConvergedReason() == Reason.CONVERGED_RTOL
    ksp.setTolerances(atol=1e-3)
    b, x = solved(ksp)
    assert ksp.getConvergedReason() == Reason.CONVERGED_ATOL
    assert 1e-8 < residual(WHOLE, b, x) * b.norm() <= 1e-3
    assert "set-ups: 1, updates: 0" in view_of(ksp)


def test_the_guess_counts_only_if_the_program_says_so():
    ksp = solver(matrix(WHOLE), krylith_recycle="off")
    x = assert_solves(ksp, WHOLE)
    solved(ksp, x)
    assert ksp.its > 0
    ksp.setInitialGuessNonzero(True)
    solved(ksp, x)
    assert (ksp.its, ksp.getConvergedReason()) == (0, Reason.CONVERGED_RTOL)
    ksp = solver(
        matrix(WHOLE), ksp_initial_guess_nonzero=True, ksp_converged_use_initial_residual_norm=True, ksp_rtol=1e-3
    )
    before = residual(WHOLE, load(ksp.getOperators()[0]), x)
    assert residual(WHOLE, *solved(ksp, x)) <= 1e-3 * before + 1e-14


def test_the_iteration_limit_is_a_failure_unless_steps_are_only_counted():
    options = {"ksp_max_it": 3, "krylith_precond": "jacobi"}
    ksp = solver(matrix(WHOLE), **options)
    solved(ksp)
    assert (ksp.its, ksp.getConvergedReason()) == (3, Reason.DIVERGED_MAX_IT)
    ksp = solver(matrix(WHOLE), ksp_norm_type="none", **options)
    solved(ksp)
    assert (ksp.its, ksp.getConvergedReason()) == (3, Reason.CONVERGED_ITS)


def test_the_choice_of_a_preconditioner_heeds_a_low_iteration_limit():
    whole = grid(64, wind=0.05)
    ksp = solver(matrix(whole), ksp_max_it=60)
    assert_solves(ksp, whole)
    assert "preconditioner: amg" in view_of(ksp)


@pytest.mark.parametrize("method", ["krylith", "preonly", "gmres", "cg", "fgmres", "bcgs"])
def test_a_system_without_a_solution_does_not_converge(method):
    ksp = solver(matrix(floating()), ksp_type=method, pc_type="krylith", ksp_max_it=100)
    solved(ksp)
    assert ksp.getConvergedReason() < 0


def test_a_tolerance_below_rounding_is_told_from_one_that_was_met():
    for rtol, reason in ((1e-16, Reason.CONVERGED_HAPPY_BREAKDOWN), (1e-20, Reason.DIVERGED_BREAKDOWN)):
        ksp = solver(matrix(WHOLE), ksp_rtol=rtol)
        assert residual(WHOLE, *solved(ksp)) < 1e-14
        assert ksp.getConvergedReason() == reason


def test_monitors_and_the_history_get_every_iteration():
    ksp = solver(matrix(WHOLE), krylith_precond="jacobi")
    seen = []
    ksp.setMonitor(lambda _, iteration, norm: seen.append((iteration, norm)))
    ksp.setConvergenceHistory()
    b, x = solved(ksp)
    assert [iteration for iteration, _ in seen] == list(range(ksp.its + 1))
    assert list(ksp.getConvergenceHistory()) == [norm for _, norm in seen]
    assert seen[0][1] == pytest.approx(b.norm())
    assert seen[-1][1] == ksp.norm == pytest.approx(residual(WHOLE, b, x) * b.norm(), rel=1e-3)


def test_the_programs_own_test_may_ask_for_more():
    ksp = solver(matrix(WHOLE), ksp_rtol=1e-2, krylith_precond="jacobi")
    ksp.setConvergenceTest(lambda _, __, norm: Reason.CONVERGED_ATOL if norm < 1e-8 else Reason.ITERATING)
    assert_solves(ksp, WHOLE, rtol=1e-8)


def test_options_are_passed_on_and_the_view_says_what_ran():
    options = {
        "method": "gmres",
        "precond": "amg",
        "amg_coarse_rows": 50,
        "amg_coarse_max_iterations": 2,
        "share_gpu": None,
    }
    ksp = solver(matrix(WHOLE), **{"krylith_" + name: value for name, value in options.items()})
    assert_solves(ksp, WHOLE)
    view = view_of(ksp)
    for words in ("type: krylith", "method: gmres", "preconditioner: amg", "-test_krylith_amg_coarse_rows 50"):
        assert words in view


@pytest.mark.parametrize(
    ("name", "words"), [("methd", "no option -test_krylith_methd"), ("method", "-test_krylith_method is 'x'")]
)
def test_a_bad_option_is_an_error_in_petscs_spelling(name, words):
    assert words in refusal_of(lambda: solver(matrix(WHOLE), **{"krylith_" + name: "x"}))


def test_the_programs_pc_is_set_up_only_if_it_is_applied():
    class Counted:
        set_ups = 0

        def setUp(self, _):
            self.set_ups += 1

        def apply(self, _, r, y):
            r.copy(y)

    def attach(ksp):
        ksp.pc.setType("python")
        ksp.pc.setPythonContext(counted)

    counted = Counted()
    ksp = solver(matrix(WHOLE), before=attach)
    x = assert_solves(ksp, WHOLE)
    assert counted.set_ups == 0
    ksp.pc.apply(x, x.duplicate())
    assert counted.set_ups == 1
    ksp = solver(matrix(WHOLE), pc_type="jacobi")
    assert_solves(ksp, WHOLE)
    ksp.setType("fgmres")
    assert_solves(ksp, WHOLE)


@pytest.mark.parametrize("library", ["mumps", "superlu_dist"])
def test_a_program_that_asked_for_factors_gets_their_accuracy(library):
    ksp = solver(matrix(WHOLE), pc_type="lu", pc_factor_mat_solver_type=library, ksp_rtol=1e-3, ksp_max_it=1)
    assert_solves(ksp, WHOLE, rtol=1e-12)
    ksp.destroy()


@pytest.mark.parametrize("method", ["gmres", "cg", "bcgs", "minres", "richardson", "fgmres", "preonly"])
def test_as_a_pc_it_serves_each_method(method):
    ksp = solver(matrix(grid(16)), ksp_type=method, pc_type="krylith")
    assert_solves(ksp, grid(16))
    assert ksp.its <= 2


def test_a_loose_pc_cannot_mislead_a_method_that_takes_it_for_linear():
    a = matrix(WHOLE)
    control = solver(a, ksp_type="gmres", pc_type="ksp", ksp_ksp_max_it=3, ksp_pc_type="jacobi")
    assert residual(WHOLE, *solved(control)) > 1e-5
    assert control.getConvergedReason() > 0
    assert_solves(
        solver(a, ksp_type="gmres", pc_type="krylith", krylith_precond="jacobi", krylith_max_iterations=3), WHOLE
    )


@pytest.mark.parametrize(
    "inner",
    [
        {"pc_type": "bjacobi", "sub_pc_type": "krylith"},
        {"pc_type": "asm", "sub_ksp_type": "krylith", "sub_ksp_rtol": 1e-12},
        {
            "pc_type": "fieldsplit",
            "pc_fieldsplit_type": "schur",
            "fieldsplit_0_pc_type": "krylith",
            "fieldsplit_1_ksp_type": "krylith",
            "fieldsplit_1_ksp_rtol": 1e-11,
        },
    ],
    ids=lambda inner: inner["pc_type"],
)
def test_it_serves_as_an_inner_solver(inner):
    whole = sparse.kron(grid(6), np.array([[2, 1], [1, 3]]))
    assert_solves(solver(matrix(whole, block=2), ksp_type="gmres", **inner), whole, rtol=1e-7)


@pytest.mark.parametrize("options", [{"snes_ksp_ew": True}, {"snes_mf_operator": True}], ids=["inexact", "matrix-free"])
def test_newtons_method_converges(options):
    a, jacobian = matrix(WHOLE), matrix(WHOLE)
    b = load(a)

    def function(_, x, f):
        a.mult(x, f)
        f.array[:] += x.array_r**3 - b.array_r

    def derivative(_, x, operator, p):
        a.copy(p)
        p.setDiagonal(3 * x * x, PETSc.InsertMode.ADD)
        operator.assemble()

    for name, value in ({"ksp_type": "krylith", "snes_rtol": 1e-10} | options).items():
        PETSc.Options()["test_" + name] = value
    snes = PETSc.SNES().create()
    snes.setOptionsPrefix("test_")
    snes.setFunction(function, b.duplicate())
    snes.setJacobian(derivative, jacobian)
    snes.setFromOptions()
    x = b.duplicate()
    snes.solve(None, x)
    assert snes.getConvergedReason() > 0
    assert np.allclose(WHOLE @ gathered(x) + gathered(x) ** 3, gathered(b), atol=1e-7)
    assert "set-ups: 1," in view_of(snes.ksp)
