#pragma once

#include <vector>

#include "device/buffer.hpp"

namespace krylith {

/// The pattern of a square matrix that one device holds whole. A row's columns are sorted and distinct. It need not be
/// symmetric, and its diagonal does not matter.
struct SquarePattern {
    const Index* offsets;
    const LocalIndex* columns;
    LocalIndex rows;
};

/// An order of elimination, with the top of its tree of separators.
struct Dissection {
    /// The rows in the order of their elimination: block after block of the tree.
    Buffer<LocalIndex> order;
    /// The sizes of the 2^levels - 1 blocks of a complete binary tree: the leaves from left to right, then each level
    /// of separators in the same way, and the root last. Two blocks are coupled only if one is an ancestor of the
    /// other.
    std::vector<LocalIndex> tree;
};

/// Nested dissection of A + Aᵀ on the device. A leaf's rows are in a good order too. The same pattern gives the same
/// result. Waits.
Dissection dissect(Device& device, const SquarePattern& pattern, int levels);

}  // namespace krylith
