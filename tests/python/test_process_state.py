import os
import subprocess
import sys

PROGRAM = """
import ctypes, re, sys, scipy.sparse, h5py

def state():
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    variables = []
    while entries[len(variables)]:
        variables.append(entries[len(variables)])
    masks = re.findall(r"Sig(?:Ign|Cgt):\\s*(\\w+)", open("/proc/self/status").read())
    return sorted(variables), [int(mask, 16) % 2**31 for mask in masks]  # the C library has signals of its own

before = state()
import krylith
krylith.solve(scipy.sparse.eye(3, format="csr"), [1, 2, 3], device="cpu")
assert state() == before, (set(state()[0]) ^ set(before[0]), state()[1], before[1])
assert not {"torch", "jax", "cupy", "petsc4py"} & sys.modules.keys()
"""


def test_a_solve_that_starts_mpi_leaves_the_environment_and_the_signals():
    environment = os.environ | {"OMPI_MCA_btl": "self"}
    done = subprocess.run([sys.executable, "-B", "-c", PROGRAM], env=environment, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
