#pragma once

#include "precond/amg/grid.hpp"
#include "precond/solid/nodes.hpp"

namespace krylith::solid {

/// The way to a numbering in which each node lies whole on one rank, with its components in turn. An unknown that a
/// node lacks gets an empty row there. All is collective.
template <class T>
struct Embedding {
    /// Nothing if the rows lie like that already.
    static std::optional<Embedding> of(const DistributedCsr<T>& a, const NodeLayout& layout);

    /// Eᵀ A E
    [[nodiscard]] amg::Grid<T> carry(const amg::Grid<T>& grid) const { return {product(there, grid.a, back)}; }
    /// Eᵀ v, from this rank's part of v. X is T or double.
    template <class X>
    void carry(const X* from, X* to) const;

    DistributedCsr<T> back;   ///< E, with a single one in each row
    DistributedCsr<T> there;  ///< Eᵀ
};

}  // namespace krylith::solid
