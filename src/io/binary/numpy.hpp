#pragma once

#include <map>

#include "io/reader.hpp"

/// NumPy's .npy, and the sparse matrices that SciPy's save_npz makes of several. Nothing here communicates.
namespace krylith::io::numpy {

inline constexpr std::string_view signature = "\x93NUMPY";

/// The file's array. A member of an archive gives nothing if it is a scalar, text, or has over two dimensions.
Objects contents(const Source& source);

/// The sparse matrix among the members of an .npz, if there is one. Its arrays are taken out of `members`. `layout` is
/// for those that were saved without their format.
std::optional<StoredMatrix> take_sparse_matrix(std::map<std::string, Source>& members, Orientation layout);

/// All that comes before the values of an array in C order.
std::string header_for(NumberType type, const std::vector<Index>& shape);

}  // namespace krylith::io::numpy
