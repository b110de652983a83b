#pragma once

#include <memory>

#include "core/types.hpp"
#include "io/location.hpp"

namespace krylith::io {

enum class Format {
    native,      ///< HDF5 by rows: a CSR group or a plain dataset
    other_hdf5,  ///< by columns, by coordinates, flattened, or one triangle
    row_blocks,  ///< a native file for each block of rows
    petsc,
    matlab,    ///< -v6 and -v7; -v7.3 is HDF5
    streamed,  ///< any that can be read from start to end, so also from a compressed file or an archive
};

/// Whether a file holds a matrix row by row or column by column.
enum class Orientation { unknown, rows, columns };

/// The scalar of the PETSc that wrote a binary file, by the bits of a real part.
enum class PetscScalar { unknown, real32, real64, real128, complex32, complex64, complex128 };

/// The user's word on what a file does not say.
struct Hints {
    Orientation layout =
        Orientation::unknown;  ///< of a sparse group or a dense dataset in HDF5, or of arrays in an .npz
    PetscScalar petsc_scalar = PetscScalar::unknown;
};

/// How the triangle that a file leaves out follows from the one that it holds.
enum class Symmetry { general, symmetric, skew_symmetric, hermitian };

struct Reader;

/// What a file says about a matrix or a set of vectors, before any of it is read.
struct StoredMatrix {
    Location location;
    bool sparse = false;
    bool complex = false;
    bool single_precision = false;
    Index rows = 0;
    Index columns = 0;
    Index entries = 0;   ///< as stored, so one triangle of a sparse matrix with a symmetry
    int dimensions = 2;  ///< 1 for a vector, which counts as one column
    Format format = Format::native;
    bool stored_as_row = false;                   ///< a vector that the file holds with shape (1, n)
    Orientation orientation = Orientation::rows;  ///< in an HDF5 file, or of a binary array
    PetscScalar petsc_scalar = PetscScalar::unknown;
    std::shared_ptr<const Reader> reader{};  ///< of a streamed format
};

}  // namespace krylith::io
