#pragma once

#include "core/types.hpp"
#include "io/location.hpp"

namespace krylith::io {

enum class Format { native, matrix_market };

/// What a file says about a matrix or a set of vectors, before any of it is read.
struct StoredMatrix {
    Location location;
    bool sparse = false;
    bool complex = false;
    bool single_precision = false;
    Index rows = 0;
    Index columns = 0;
    Index entries = 0;   ///< as stored, so one triangle of a symmetric sparse Matrix Market file
    int dimensions = 2;  ///< 1 for a vector, which counts as one column
    Format format = Format::native;
    bool stored_as_row = false;  ///< a vector that the file holds with shape (1, n)
};

}  // namespace krylith::io
