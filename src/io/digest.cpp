#include "io/digest.hpp"

#include <bit>
#include <numeric>

namespace krylith::io {
namespace {

constexpr Index fewest_for_threads = 1 << 16;

template <class T>
Digest of_entry(Index row, Index column, T value) {
    if (value == T{0}) return 0;
    const auto bits = [](double part) { return part == 0 ? 0 : std::bit_cast<Digest>(part); };
    const Digest of_real = scramble(scramble(scramble(row) + column) ^ bits(real(value)));
    return imaginary(value) == 0 ? of_real : scramble(of_real ^ bits(imaginary(value)));
}

Digest over_ranks(const Communicator& ranks, Digest mine) {
    const std::vector<Digest> all = ranks.gather_all(mine);
    return std::accumulate(all.begin(), all.end(), Digest{0});
}

}  // namespace

Digest digest(std::string_view text) {
    Digest sum = text.size();
    for (const unsigned char letter : text) sum = scramble(sum + letter);
    return sum;
}

template <class T>
Digest digest(const Communicator& ranks, const CsrBlock<T>& block) {
    Digest sum = 0;
#pragma omp parallel for schedule(static) reduction(+ : sum) if (block.entries() > fewest_for_threads)
    for (Index row = 0; row < block.rows(); ++row) {
        for (Index k = block.offsets[row]; k < block.offsets[row + 1]; ++k)
            sum += of_entry(block.first_row + row, block.columns[k], block.values[k]);
    }
    return over_ranks(ranks, sum);
}

template <class T>
Digest digest(const Communicator& ranks, const DenseBlock<T>& block) {
    Digest sum = 0;
#pragma omp parallel for collapse(2) reduction(+ : sum) if (block.rows * block.columns > fewest_for_threads)
    for (Index column = 0; column < block.columns; ++column) {
        for (Index row = 0; row < block.rows; ++row) sum += of_entry(block.first_row + row, column, block(row, column));
    }
    return over_ranks(ranks, sum);
}

template <class T>
Digest digest(const Communicator& ranks, const DistributedView<T>& matrix) {
    const Place place = matrix.layout.places()[ranks.rank()];
    const std::vector<LocalIndex> rows = matrix.layout.rows.indices(place.row);
    Digest sum = 0;
#pragma omp parallel for schedule(static) reduction(+ : sum) if (matrix.local.size() > fewest_for_threads)
    for (Index j = 0; j < matrix.local.columns; ++j) {
        const Index column = matrix.layout.columns.global(place.column, j);
        for (Index i = 0; i < matrix.local.rows; ++i) sum += of_entry(rows[i], column, widen(matrix.local(i, j)));
    }
    return over_ranks(ranks, sum);
}

#define INSTANTIATE(T)                                               \
    template Digest digest(const Communicator&, const CsrBlock<T>&); \
    template Digest digest(const Communicator&, const DenseBlock<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

#define INSTANTIATE_BLOCK_CYCLIC(S) template Digest digest(const Communicator&, const DistributedView<S>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE_BLOCK_CYCLIC)

}  // namespace krylith::io
