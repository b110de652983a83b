#pragma once

#include <string>

#include "io/triplets.hpp"

namespace krylith::io::matrix_market {

/// Collective. This rank's share of the file's entries, in the file's order, with those that a symmetry implies.
/// A rank reads only its part of a plain file. It inflates a gzipped one up to the end of its part.
template <class T>
Triplets<T> read_triplets(const Communicator& ranks, const std::string& file);

}  // namespace krylith::io::matrix_market
