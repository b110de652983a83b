#pragma once

// Products of sparse matrices whose shape an earlier product has shown: one pass, with neither a count nor a sort. Sums
// are taken in a fixed order. All waits, and none is collective.

#include "linalg/sell/sell_matrix.hpp"
#include "linalg/sell/stored_rows.hpp"

namespace krylith {

/// Of a right factor.
inline constexpr Index most_right_entries = std::numeric_limits<std::uint32_t>::max();

/// A SELL matrix in either precision, whose zeros are passed over.
template <class T>
struct LeftFactor {
    StoredRows stored{};
    const T* wide = nullptr;
    const Narrow<T>* narrow = nullptr;
    bool lower = false;  ///< only the entries below the diagonal count, and half of that

    template <Scalar S>
    static LeftFactor of(const SellMatrix<S>& a) {
        LeftFactor made{a.pattern().stored_rows()};
        if constexpr (is_single<S>) {
            made.narrow = a.values();
        } else {
            made.wide = a.values();
        }
        return made;
    }
};

/// left right, with a row of `right` for each column of `left`. Rows are not sorted, and may end in padding with a
/// column of -1, which these two functions pass over. `offsets` are those of the earlier product. If there are none, or
/// they leave a row too little room, the entries are counted, and they are replaced.
template <class T>
LocalCsr<T> multiply_again(Device& device, const LeftFactor<T>& left, const LocalCsr<T>& right, Buffer<Index>& offsets);

/// The values of left right as `pattern` lays them out, or nothing if more than rounding has no place there. `numbers`
/// has the column of `right` for each of the pattern's, or is null if they are the same.
template <class T>
std::optional<Buffer<T>> multiply_into(Device& device, const LeftFactor<T>& left, const LocalCsr<T>& right,
                                       const SellPattern& pattern, const LocalIndex* numbers);

/// The same for R A P with a Hermitian A and R = Pᴴ, all without ghosts, in about half of the time: the product with
/// the lower half of A is added to its adjoint. It also gives nothing if the `offsets` of A P leave too little room.
template <class T>
std::optional<Buffer<T>> multiply_hermitian(Device& device, const LeftFactor<T>& r, LeftFactor<T> a,
                                            const LocalCsr<T>& p, const Buffer<Index>& offsets,
                                            const SellPattern& pattern);

}  // namespace krylith
