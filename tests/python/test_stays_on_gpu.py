"""What a solve with a matrix of PyTorch or JAX copies to the host, by CUPTI's records of the whole process."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import grid, residual

import krylith

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("PyTorch has no GPU", allow_module_level=True)
pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta", "ignore:Sparse invariant")


def check_copies(work, matrix):
    """`work` returns x for a right-hand side of ones, and waits for all else that it starts."""
    krylith.clear_cache()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        x = work()
        torch.cuda.synchronize()
    profile.export_chrome_trace("trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    copied = sum(each["args"]["bytes"] for each in events if each.get("cat") == "gpu_memcpy" and "DtoH" in each["name"])
    size = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes
    print(f"{copied:,} bytes went to the host, of a matrix of {size:,}")
    assert 0 < copied < size / 100
    assert residual(matrix, torch.from_dlpack(x).numpy(force=True), np.ones(matrix.shape[0])) <= 1e-8


@pytest.mark.parametrize("wind", [0, 0.01])
def test_pytorchs_matrix_and_gradients(wind):
    A = grid(1000, wind)
    parts = (torch.tensor(part, device="cuda") for part in (A.indptr, A.indices, A.data))
    matrix, b = torch.sparse_csr_tensor(*parts, A.shape), torch.ones(10**6, dtype=torch.float64, device="cuda")
    check_copies(lambda: krylith.solve(matrix.to_sparse_coo(), b), A)

    def both_passes():
        x = krylith.torch.solve(matrix.requires_grad_(), b)
        x.sum().backward()
        return x.detach()

    check_copies(both_passes, A)


def test_jaxs_matrix_and_gradients_under_jit():
    jax = pytest.importorskip("jax")
    sparse = pytest.importorskip("jax.experimental.sparse")
    if jax.default_backend() == "cpu":
        pytest.skip("JAX has no GPU")
    A = grid(1000)
    with jax.enable_x64(True):
        matrix, b = sparse.BCOO.from_scipy_sparse(A), jax.numpy.ones(10**6)
        check_copies(lambda: krylith.solve(matrix, b), A)

        @jax.jit
        def both_passes(values, indices, b):
            x, backward = jax.vjp(lambda values: krylith.jax.solve((values, indices.T), b), values)
            return x, backward(b)

        check_copies(lambda: jax.block_until_ready(both_passes(matrix.data, matrix.indices, b))[0], A)
