"""With -krylith_everywhere, which PETSc has to start with, and -krylith_method gmres."""

import pytest
from systems import assert_solves, grid, load, matrix, shell_of, solver, view_of

WHOLE = grid(wind=0.3)


@pytest.mark.parametrize(
    ("method", "pc", "rtol"), [("preonly", "lu", 1e-12), ("gmres", "bjacobi", 1e-9), ("bcgs", "gamg", 1e-9)]
)
def test_a_solver_that_the_program_has_chosen_is_taken_over(method, pc, rtol):
    ksp = solver(matrix(WHOLE), ksp_type=method, pc_type=pc)
    assert_solves(ksp, WHOLE, rtol=rtol)
    assert ksp.type == "krylith"
    assert "option: -test_krylith_method gmres" in view_of(ksp)


@pytest.mark.parametrize(
    "options",
    [
        {"ksp_type": "preonly"},
        {"ksp_type": "preonly", "pc_type": "asm", "sub_pc_type": "lu"},
        {"ksp_type": "richardson", "ksp_norm_type": "none", "ksp_max_it": 2},
        {"ksp_type": "lsqr", "ksp_max_it": 2, "pc_type": "none"},
    ],
    ids=lambda options: options["ksp_type"],
)
def test_what_is_no_solve_of_a_square_system_is_left_alone(options):
    a = matrix(WHOLE)
    ksp = solver(a, **({"pc_type": "jacobi"} | options))
    ksp.solve(load(a), a.createVecRight())
    assert "type: krylith" not in view_of(ksp)


def test_an_operator_is_taken_over_only_with_a_second_matrix():
    a = matrix(WHOLE)
    for p, expected in ((None, "fgmres"), (a, "krylith")):
        ksp = solver(shell_of(a), p, ksp_type="fgmres")
        assert_solves(ksp, WHOLE)
        assert ksp.type == expected
