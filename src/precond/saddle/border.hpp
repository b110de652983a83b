#pragma once

#include "krylov/lanczos.hpp"
#include "precond/amg/product.hpp"

namespace krylith::saddle {

/// Eliminates a few long constraints exactly, around an approximate inverse P of the rest. All is collective.
template <Scalar S>
class Border {
public:
    /// `rest` applies P, and gives zero in these rows. They must outlive it.
    Border(SparseMatrix<Wide<S>>& a, const Selection& rows, const Map<S>& rest);

    /// Turns z = P r into the result for all rows. Only enqueues.
    void correct(const S* r, S* z);

private:
    /// The border's rows of A z - r, on every rank.
    void misfit(const S* z, const S* r, Wide<S>* gathered);

    Workers workers_;
    const LocalIndex* members_;
    RowRange range_;
    amg::Product<S> rows_;
    Vectors<S> responses_;  ///< (P A - I) e, for the unit vector e of each row
    Buffer<S> own_;
    Buffer<Wide<S>> small_;    ///< the misfit, and then the multiples of the responses
    Buffer<Wide<S>> inverse_;  ///< of the responses' misfits
};

}  // namespace krylith::saddle
