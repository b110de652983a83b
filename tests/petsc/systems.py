"""Small systems as a PETSc program assembles them. With three ranks, the second has no rows."""

import tempfile

import numpy as np
import pytest
from petsc4py import PETSc
from scipy import sparse

WORLD = PETSc.COMM_WORLD
Reason = PETSc.KSP.ConvergedReason
IS_COMPLEX = np.issubdtype(PETSc.ScalarType, np.complexfloating)


def line(n, wind=0.0):
    return sparse.diags([-1 - wind, 2, -1 + wind], [-1, 0, 1], (n, n), dtype=PETSc.ScalarType)


def grid(n=12, wind=0.0):
    """Convection and diffusion on a square. In a complex PETSc the wind is complex."""
    return sparse.kronsum(line(n, wind * (1 + 1j if IS_COMPLEX else 1)), line(n)).tocsr()


def floating(n=12):
    a = grid(n)
    return (a - sparse.diags(a @ np.ones(n * n))).tocsr()


def share(rows, comm=WORLD, block=1):
    nodes = rows // block
    ends = [0, nodes // 2, nodes // 2, nodes] if comm.size == 3 else np.linspace(0, nodes, comm.size + 1).astype(int)
    return slice(block * ends[comm.rank], block * ends[comm.rank + 1])


def matrix(whole, comm=WORLD, block=1):
    rows, columns = (share(size, comm, block) for size in whole.shape)
    part = sparse.csr_matrix(whole)[rows]
    sizes = [(own.stop - own.start, size) for own, size in zip((rows, columns), whole.shape, strict=True)]
    csr = part.indptr.astype(PETSc.IntType), part.indices.astype(PETSc.IntType), part.data.astype(PETSc.ScalarType)
    return PETSc.Mat().createAIJ(sizes, bsize=block, csr=csr, comm=comm)


def vector(a, whole):
    made = a.createVecLeft()
    made.array[:] = whole[slice(*made.getOwnershipRange())]
    return made


def load(a, seed=1):
    return vector(a, np.random.default_rng(seed).standard_normal(a.size[0]))


def gathered(x):
    scatter, whole = PETSc.Scatter.toAll(x)
    scatter.scatter(x, whole)
    return whole.array.copy()


def shell_of(a):
    class Product:
        def mult(self, _, x, y):
            a.mult(x, y)

        def multTranspose(self, _, x, y):
            a.multTranspose(x, y)

    shell = PETSc.Mat().createPython(a.sizes, Product(), comm=a.comm)
    shell.setUp()
    return shell


def solver(a, p=None, *, before=None, **options):
    """By default Krylith is the KSP, to 1e-9. `before` gets the KSP before the options do."""
    for name, value in ({"ksp_type": "krylith", "ksp_rtol": 1e-9} | options).items():
        PETSc.Options()["test_" + name] = value
    ksp = PETSc.KSP().create(a.comm)
    ksp.setOptionsPrefix("test_")
    ksp.setOperators(a, p or a)
    if before:
        before(ksp)
    ksp.setFromOptions()
    return ksp


def residual(whole, b, x):
    """By SciPy, which owes nothing to PETSc or Krylith."""
    return np.linalg.norm(gathered(b) - whole @ gathered(x)) / np.linalg.norm(gathered(b))


def assert_solves(ksp, whole, b=None, *, transposed=False, rtol=None):
    a = ksp.getOperators()[0]
    b = b or load(a)
    x = b.duplicate()
    (ksp.solveTranspose if transposed else ksp.solve)(b, x)
    assert ksp.getConvergedReason() > 0
    assert residual(whole.T if transposed else whole, b, x) <= 1.01 * (rtol or ksp.rtol)
    return x


def view_of(ksp):
    """What -ksp_view prints, on every rank."""
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as file:
        viewer = PETSc.Viewer().createASCII(file.name, comm=ksp.comm)
        ksp.view(viewer)
        viewer.destroy()
        return ksp.comm.tompi4py().bcast(file.read())


def refusal_of(call):
    """The message of the error that it has to raise. PETSc keeps it on the first rank."""
    with pytest.raises(PETSc.Error) as caught:
        call()
    return WORLD.tompi4py().bcast(str(caught.value))
