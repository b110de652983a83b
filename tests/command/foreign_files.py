"""Writes files as other programs do."""

import json
from itertools import pairwise

import h5py
import numpy as np
import scipy.sparse as sp

PETSC_VECTOR, PETSC_MATRIX, PETSC_INDEX_SET = 1211214, 1211216, 1211218


def compressed_group(file, name, a, attributes, base=0, shape=(-1,)):
    group = file.create_group(name)
    group.attrs.update(attributes)
    for member, values in {"data": a.data, "indices": a.indices + base, "indptr": a.indptr + base}.items():
        group[member] = values.reshape(shape)
    return group


def matlab_hdf5(path, **variables):
    def numbers(values):
        if not np.iscomplexobj(values):
            return values
        return np.ascontiguousarray(values).view([("real", "f8"), ("imag", "f8")])

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if isinstance(value, str):
                file[name] = np.array([[ord(letter)] * 2 for letter in value], "u2")
            elif sp.issparse(value):
                a, group = value.tocsc(), file.create_group(name)
                group.attrs["MATLAB_sparse"] = np.uint64(a.shape[0])
                group["jc"] = a.indptr.astype("u8")
                if a.nnz:
                    group["ir"], group["data"] = a.indices.astype("u8"), numbers(a.data)
            else:
                file.create_dataset(name, data=numbers(value.T), compression="gzip")
            file[name].attrs["MATLAB_class"] = np.bytes_("char" if isinstance(value, str) else "double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def binsparse(path, a, form, iso=False, **descriptor):
    major = sp.csr_matrix(a.T if form.endswith("C") and "VEC" not in form else a)
    if form.startswith("DMAT") or form == "DVEC":
        arrays = {"values": major.toarray().ravel()}
    elif form == "CVEC":
        arrays = {"values": major.data, "indices_0": major.tocoo().row}
    elif form.startswith("COO"):
        arrays = {"values": major.data, "indices_0": major.tocoo().row, "indices_1": major.indices}
    else:
        arrays = {"values": major.data, "indices_1": major.indices, "pointers_to_1": major.indptr}
        if form.startswith("D"):
            arrays |= {"indices_0": np.flatnonzero(np.diff(major.indptr)), "pointers_to_1": np.unique(major.indptr)}
    kind = "complex[float64]" if np.iscomplexobj(a) else "float64"
    arrays["values"] = arrays["values"][: 1 if iso else None].view("f8")
    descriptor = {
        "version": "0.1",
        "format": form,
        "shape": a.shape[: 1 if "VEC" in form else 2],
        "data_types": {"values": f"iso[{kind}]" if iso else kind},
    } | descriptor
    with h5py.File(path, "w") as file:
        file.attrs["binsparse"] = json.dumps({"binsparse": descriptor})
        file.update(arrays)


def petsc(*objects, index=">i4", scalar=">f8"):
    """The bytes of sparse and dense matrices, vectors, and lists as index sets."""
    arrays = []
    for item in objects:
        if isinstance(item, list):
            integers, values = [PETSC_INDEX_SET, len(item), *item], []
        elif sp.issparse(item):
            integers, values = [PETSC_MATRIX, *item.shape, item.nnz, *np.diff(item.indptr), *item.indices], item.data
        else:
            integers, values = [PETSC_VECTOR, len(item)] if item.ndim == 1 else [PETSC_MATRIX, *item.shape, -1], item
        arrays += [np.array(integers, index), np.array(values, scalar)]
    return b"".join(array.tobytes() for array in arrays)


def row_blocks(a, b, cuts, base=0):
    """The files' names do not sort as their rows do."""
    for part, (first, end) in enumerate(pairwise(cuts)):
        with h5py.File(f"part_{7 * part}.h5", "w") as file:
            attributes = {"encoding-type": "csr_matrix", "shape": (end - first, a.shape[1]), "row_offset": first + base}
            compressed_group(file, "A", a[first:end], attributes, base)
            file["b"] = b[first:end]
