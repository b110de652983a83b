"""Write one of the long-rowed systems of docs/performance.md, which `krylith generate` does not make.

    /usr/bin/python3 tests/peers/make_system.py elasticity|points|springs N OUT.h5

Each has N³ nodes and is symmetric positive definite. b is all ones.
"""

import argparse
import itertools

import h5py
import numpy as np
import scipy.sparse as sp
from scipy.spatial import cKDTree

AXES = range(3)
LAME_LAMBDA = 1.5  # μ is 1
REACH = 1.55  # points closer than this many cells are neighbours


def line_matrices(nodes, clamped):
    """∫ u' v', ∫ u v and ∫ u' v for linear elements of length 1 on a line, without the first `clamped` nodes."""
    ones = np.ones(nodes - 1)
    elements = np.r_[1, np.full(nodes - 2, 2.0), 1]  # at each node
    stiffness = sp.diags([-ones, elements, -ones], [-1, 0, 1])
    mass = sp.diags([ones, 2 * elements, ones], [-1, 0, 1]) / 6
    gradient = sp.diags([ones / 2, np.r_[-0.5, np.zeros(nodes - 2), 0.5], -ones / 2], [-1, 0, 1])
    return [matrix.toarray()[clamped:, clamped:] for matrix in (stiffness, mass, gradient)]


def coupling(lines, step, p, q):
    """∫ ∂u/∂p ∂v/∂q between each node and the one `step` away: a Kronecker product of the lines' diagonals."""
    factors = []
    for axis, (stiffness, mass, gradient), offset in zip(AXES, lines, step, strict=True):
        matrix = stiffness if axis == p == q else gradient if axis == p else gradient.T if axis == q else mass
        factors.append(np.pad(np.diagonal(matrix, offset), (max(-offset, 0), max(offset, 0))))
    return np.einsum("i,j,k->ijk", *factors).ravel()


def block_matrix(blocks, columns, row_lengths):
    return sp.bsr_matrix((blocks, columns, np.r_[0, np.cumsum(row_lengths)]), shape=(3 * len(row_lengths),) * 2)


def elasticity(n):
    """Linear elasticity on a cube of trilinear hexahedra, clamped at one face: 81 entries in most rows."""
    lines = [line_matrices(n + 1, clamped=1), line_matrices(n, clamped=0), line_matrices(n, clamped=0)]
    nodes = np.pad(np.arange(n**3, dtype=np.int32).reshape(n, n, n), 1, constant_values=-1)
    columns = np.zeros((n**3, 27), np.int32)
    blocks = np.zeros((n**3, 27, 3, 3))
    for k, step in enumerate(itertools.product((-1, 0, 1), repeat=3)):
        columns[:, k] = nodes[tuple(slice(1 + offset, 1 + offset + n) for offset in step)].ravel()
        d = [[coupling(lines, step, p, q) for q in AXES] for p in AXES]
        laplacian = d[0][0] + d[1][1] + d[2][2]
        for p, q in itertools.product(AXES, AXES):
            blocks[:, k, p, q] = LAME_LAMBDA * d[p][q] + d[q][p] + (laplacian if p == q else 0)
    inside = columns >= 0
    return block_matrix(blocks[inside], columns[inside], inside.sum(axis=1))


def scatter(n, shuffled):
    """One point at a random place in each cell of a cube."""
    random = np.random.RandomState(0)
    places = np.stack(np.unravel_index(np.arange(n**3), (n, n, n)), axis=1) + random.rand(n**3, 3)
    return places[random.permutation(n**3)] if shuffled else places


def neighbours(places):
    """The two ends of each edge."""
    return cKDTree(places).query_pairs(REACH, output_type="ndarray").astype(np.int32).T


def at_wall(places):
    """1 for the points along three faces of the cube, which are tied to it, and 0 for the others."""
    return (places.min(axis=1) < 1).astype(float)


def points(n):
    """The weighted graph Laplacian of scattered points, numbered at random: uneven rows with distant columns."""
    places = scatter(n, shuffled=True)
    first, second = neighbours(places)
    lengths = np.linalg.norm(places[first] - places[second], axis=1)
    weights = sp.coo_matrix((1 / (lengths + 0.3), (first, second)), shape=(n**3, n**3)).tocsr()
    weights = weights + weights.T
    return sp.diags(np.asarray(weights.sum(axis=1)).ravel() + at_wall(places) + 1e-9) - weights


def springs(n):
    """Springs between scattered points, numbered cell by cell: uneven rows of 3 by 3 blocks."""
    count = n**3
    places = scatter(n, shuffled=False)
    first, second = neighbours(places)
    along = places[first] - places[second]
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    stiffness = along[:, :, None] * along[:, None, :] + 0.2 * np.eye(3)  # some stiffness across the spring too
    diagonal = (at_wall(places) + 1e-9)[:, None, None] * np.eye(3)
    for p, q in itertools.product(AXES, AXES):
        diagonal[:, p, q] += sum(np.bincount(ends, stiffness[:, p, q], count) for ends in (first, second))
    rows, columns = np.r_[first, second, np.arange(count)], np.r_[second, first, np.arange(count)]
    order = np.lexsort((columns, rows))
    return block_matrix(np.concatenate([-stiffness, -stiffness, diagonal])[order], columns[order], np.bincount(rows))


def save(a, path):
    with h5py.File(path, "w") as file:
        group = file.create_group("A")
        group.attrs["encoding-type"] = "csr_matrix"
        group.attrs["shape"] = a.shape
        group["data"], group["indices"], group["indptr"] = a.data, a.indices, a.indptr
        file["b"] = np.ones(a.shape[0])


def main():
    systems = {make.__name__: make for make in (elasticity, points, springs)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("system", choices=systems)
    parser.add_argument("n", metavar="N", type=int, help="nodes along each edge of the cube")
    parser.add_argument("path", metavar="OUT.h5")
    arguments = parser.parse_args()
    a = systems[arguments.system](arguments.n).tocsr()
    a.sort_indices()
    save(a, arguments.path)
    print(f"{arguments.path}: {a.shape[0]} rows, {a.nnz} entries")


if __name__ == "__main__":
    main()
