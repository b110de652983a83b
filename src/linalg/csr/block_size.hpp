#pragma once

#include "linalg/csr/block_size_kernels.hpp"
#include "linalg/csr/local_csr.hpp"

namespace krylith {

/// Collective. The largest number, up to 6, of consecutive rows that mostly touch the same nodes.
template <class Rows>
int find_block_size_in(const Context& context, const Rows& matrix, RowRange range) {
    const Index samples = range.count > 1 ? std::min<Index>(range.count, 4096) : 0;
    BlockAgreement found{};
    context.ranks().agree([&] {
        found = evaluate(context.device(), samples, CompareWithNextRow<Rows>{matrix, range.first, range.count});
    });
    context.ranks().sum_each(std::span<double>(found.agreement));
    // Four of the five pairs in a block of six agree where the blocks are really of three.
    int size = 1;
    for (int candidate = 2; candidate <= largest_block_size; ++candidate) {
        const double bar = size > 1 ? 0.9 * found.agreement[size] : 0;
        if (range.global % candidate == 0 && found.agreement[candidate] > bar) size = candidate;
    }
    return size;
}

template <class T>
int find_block_size(const Context& context, const LocalCsr<T>& a, RowRange range) {
    return find_block_size_in(context, CsrColumns{a.offsets.data(), a.columns.data()}, range);
}

}  // namespace krylith
