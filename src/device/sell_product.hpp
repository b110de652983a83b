#pragma once

// What Device::multiply takes, and how the CPU does it.

#include <array>

#include "device/cpu/launch.hpp"
#include "device/cuda/launch.hpp"
#include "device/symmetric_blocks.hpp"

namespace krylith {

/// The vectors that a matrix multiplies: of each, this rank's entries, then the ghosts from other ranks.
template <class S>
struct Operand {
    const S* owned;
    const S* ghosts;  ///< without gaps between those of one vector and the next
    LocalIndex owned_count;
    LocalIndex count;
    int vectors = 1;
    Index stride = 0;

    [[nodiscard]] KRYLITH_HD Operand vector(int j) const {
        return {owned + j * stride, ghosts + Index{j} * (count - owned_count), owned_count, count};
    }
    KRYLITH_HD S operator[](LocalIndex column) const {
        return column < owned_count ? owned[column] : ghosts[column - owned_count];
    }
};

/// A product with consecutive slices, which are either all long rows or none.
/// Its `Finish` functor consumes each row's sum in the same pass:
///
///     auto fetch(LocalIndex row) const                                  loads what the row will need
///     void operator()(LocalIndex row, Wide<S> sum, fetched[, Sums&]) const
template <class S>
struct SellProduct {
    const Slice* slices;
    LocalIndex count;
    bool long_rows;
    bool mostly_in_threes;  ///< a hint that the slices' runs are multiples of three
    const Band* band;       ///< in host memory: these very slices, or null
    bool symmetric;         ///< the band's upper half will do
    BlockRows<S> blocks;    ///< unless it has no groups, another form of these very slices, for a GPU
    const LocalIndex* indices;
    const S* values;
    const S* diagonal_correction;  ///< added to the diagonal in double precision, unless null
    Operand<S> x;
    bool continues_sums;     ///< adds to the sums of an earlier part, rather than starting them
    bool overlaps_messages;  ///< leaves the GPU openings for the kernels that move the halo
};

template <class Finish>
struct SumsForEach {};

template <SumKernel Finish>
struct SumsForEach<Finish> {
    using Sums = std::array<typename Finish::Sums, max_batch>;
};

/// Finishes a product with several vectors. `Finish::shifted(distance)` is the same for vectors that far on.
template <class Finish>
struct ForEachVector : SumsForEach<Finish> {
    Finish first;
    Index stride;

    ForEachVector(const Finish& first_one, Index distance) : first(first_one), stride(distance) {}
    KRYLITH_HD void prepare() { krylith::prepare(first); }
};

/// Lets a product treat one vector and several alike.
template <class Finish>
struct VectorsOf {
    using One = Finish;
    static constexpr int most = 1;
    KRYLITH_HD static const One& finish(const Finish& only, int /*j*/) { return only; }
    KRYLITH_HD static ResultOf<One>* sums(ResultOf<Finish>* only, int /*j*/) { return only; }
};

template <class Finish>
struct VectorsOf<ForEachVector<Finish>> {
    using One = Finish;
    static constexpr int most = max_batch;
    KRYLITH_HD static One finish(const ForEachVector<One>& all, int j) { return all.first.shifted(j * all.stride); }
    KRYLITH_HD static ResultOf<One>* sums([[maybe_unused]] ResultOf<ForEachVector<One>>* all, [[maybe_unused]] int j) {
        if constexpr (SumKernel<One>) {
            return all->data() + j;
        } else {
            return nullptr;
        }
    }
};

template <class Finish, class Sum, class Fetched>
KRYLITH_HD void finish_row(const Finish& finish, LocalIndex row, Sum sum, Fetched fetched,
                           [[maybe_unused]] ResultOf<Finish>* sums) {
    if constexpr (SumKernel<Finish>) {
        finish(row, sum, fetched, *sums);
    } else {
        finish(row, sum, fetched);
    }
}

namespace cuda {
template <class S, class Finish>
void launch_product(Queue& queue, const int* skip, const SellProduct<S>& product, const Finish& finish,
                    ResultOf<Finish>* result);
}

namespace cpu {

/// The sum of each row of a slice with one vector; that of a long row goes to sums[0].
template <class S>
void slice_sums(const SellProduct<S>& product, const Slice& slice, const Operand<S>& x, Wide<S>* sums);

/// The product's vectors row by row, four or eight entries in each, in memory that the calling thread keeps. A column's
/// index then serves them all. Null if that does not pay: on diagonals, or for few vectors or slices.
template <class S>
const Wide<S>* interleaved_vectors(Threads threads, const SellProduct<S>& product);
/// The sums of a slice with each of them in turn, with the same bits as above.
template <class S>
void slice_sums_for_each(const SellProduct<S>& product, const Slice& slice, const Wide<S>* interleaved, Wide<S>* sums);

template <class Sum, class Finish>
void finish_slice(const Slice& slice, const Sum* sums, const Finish& finish, ResultOf<Finish>* partial) {
    if (!SumKernel<Finish> && slice.lanes == ~0U) {
        const Finish own = finish;  // which no store can change
        for (int i = 0; i < slice_rows; ++i)
            finish_row(own, slice.first_row + i, sums[i], own.fetch(slice.first_row + i), partial);
        return;
    }
    constexpr int chains = 4;  // of additions, which the processor overlaps
    std::array<ResultOf<Finish>, chains> of_slice{};
    for (int first = 0; first < slice_rows && slice.lanes >> first != 0; first += chains) {
        const LocalIndex row = slice.first_row + first;
        if ((slice.lanes >> first & 0xfU) == 0xfU) {  // all loads come first, so that the rows can share instructions
            const std::array fetched{finish.fetch(row), finish.fetch(row + 1), finish.fetch(row + 2),
                                     finish.fetch(row + 3)};
            for (int i = 0; i < chains; ++i) finish_row(finish, row + i, sums[first + i], fetched[i], &of_slice[i]);
            continue;
        }
        for (int i = 0; i < chains; ++i) {
            if (slice.holds(first + i))
                finish_row(finish, row + i, sums[first + i], finish.fetch(row + i), &of_slice[i]);
        }
    }
    if constexpr (SumKernel<Finish>) {
        for (const ResultOf<Finish>& part : of_slice) merge_into<Finish>(*partial, part);
    }
}

template <class S, class Finish>
void launch_product(Threads threads, const int* skip, const SellProduct<S>& product, const Finish& finish,
                    ResultOf<Finish>* result) {
    using Each = VectorsOf<Finish>;
    if (skipped(skip)) return;
    if (result != nullptr && !product.continues_sums) *result = {};
    const Wide<S>* interleaved = Each::most > 1 ? interleaved_vectors(threads, product) : nullptr;
    reduce_pieces(threads, Pieces(product.count, product.long_rows ? 1 : 32), finish, result,
                  [&](const Finish& own, Index first, Index end, ResultOf<Finish>& partial) {
                      // Each vector in turn takes a run of slices that stays in the cache. Slice by slice, there would
                      // be too many streams for the processor to fetch ahead.
                      constexpr Index run = 32;
                      constexpr Index of_slice = Index{slice_rows} * Each::most;
                      std::array<Wide<S>, (Each::most > 1 ? run : 1) * of_slice> sums;
                      for (Index start = first; start < end; start += run) {
                          const Index count = std::min(run, end - start);
                          for (Index s = 0; interleaved != nullptr && s < count; ++s)
                              slice_sums_for_each(product, product.slices[start + s], interleaved, &sums[s * of_slice]);
                          for (int j = 0; j < product.x.vectors; ++j) {
                              for (Index s = 0; s < count; ++s) {
                                  const Slice slice = product.slices[start + s];
                                  if (interleaved == nullptr)
                                      slice_sums(product, slice, product.x.vector(j), sums.data());
                                  finish_slice(slice, &sums[interleaved != nullptr ? s * of_slice + j * slice_rows : 0],
                                               Each::finish(own, j), Each::sums(&partial, j));
                              }
                          }
                      }
                  });
}

}  // namespace cpu
}  // namespace krylith
