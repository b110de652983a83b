#include "device/sell_product.hpp"

#include <vector>

#include "device/cpu/wide_registers.hpp"

namespace krylith::cpu {
namespace {

template <class S>
using Streams = std::array<S, slice_rows>;

/// The sums of a slice. They stay in registers, so whatever does not lie in one piece is first brought together.
template <class S>
class SliceSums {
public:
    [[gnu::always_inline]] SliceSums(const SellProduct<S>& product, const Slice& slice, const Operand<S>& x)
        : product_(product), slice_(slice), x_(x) {}

    [[gnu::always_inline]] void write(Wide<S>* to) const {
        Streams<Wide<S>> sums;
#pragma GCC unroll 32
        for (Wide<S>& sum : sums) sum = 0;
        Streams<S> values;
        Streams<S> factors;
        const auto add = [&](const S* a, const S* b) __attribute__((always_inline)) {
#pragma omp simd
            for (int stream = 0; stream < slice_rows; ++stream) sums[stream] += widen(a[stream]) * widen(b[stream]);
        };
        const LocalIndex* indices = product_.indices + slice_.indices;
        if (slice_.layout == SliceLayout::diagonals) {
            for (int k = 0; k < slice_.width; ++k) add(values_of(k), on_diagonal(indices[k], factors));
        } else {
            const ColumnCode code(slice_);
            for (int k = 0; k < slice_.width; ++k) add(values_of(k), in_columns(code, k, indices, factors));
        }
        if (const S* correction = product_.diagonal_correction; correction != nullptr) {
            const LocalIndex rows = std::min(slice_rows, x_.owned_count - slice_.first_row);
            const S* streams = correction + slice_.first_row;
            if (rows < slice_rows) std::fill(std::copy_n(streams, rows, values.begin()), values.end(), S{0});
            add(rows < slice_rows ? values.data() : streams, on_diagonal(0, factors));
        }
        std::ranges::copy(sums, to);
    }

private:
    /// The processor does not fetch ahead across pages by itself.
    [[gnu::always_inline]] const S* values_of(int k) const {
        const S* values = product_.values + slice_.values + Index{k} * slice_rows;
        const Index ahead = Index{slice_.width} * slice_rows * (slice_.width < 16 ? 4 : 1);
        for (int stream = 0; stream < slice_rows; stream += 64 / sizeof(S)) __builtin_prefetch(values + ahead + stream);
        return values;
    }

    [[gnu::always_inline]] const S* on_diagonal(LocalIndex offset, Streams<S>& room) const {
        const Index first = Index{slice_.first_row} + offset;
        if (first >= 0 && first + slice_rows <= x_.owned_count) return x_.owned + first;
        if (first >= x_.owned_count && first + slice_rows <= x_.count) return x_.ghosts + (first - x_.owned_count);
        for (int stream = 0; stream < slice_rows; ++stream)
            room[stream] = x_[column_on_diagonal(slice_.first_row + stream, offset, x_.count)];
        return room.data();
    }

    [[gnu::always_inline]] const S* in_columns(const ColumnCode& code, int k, const LocalIndex* words,
                                               Streams<S>& room) const {
        Streams<LocalIndex> columns;
        for (int stream = 0; stream < slice_rows; ++stream)
            columns[stream] = code.column_from(slice_.leading[0], k, words[code.word(k) + stream]);
        if (x_.count == x_.owned_count) {
            for (int stream = 0; stream < slice_rows; ++stream) room[stream] = x_.owned[columns[stream]];
        } else {
            for (int stream = 0; stream < slice_rows; ++stream) room[stream] = x_[columns[stream]];
        }
        return room.data();
    }

    const SellProduct<S>& product_;
    const Slice& slice_;
    const Operand<S>& x_;
};

template <class S>
Wide<S> long_row_sum(const SellProduct<S>& product, const Slice& row, const Operand<S>& x) {
    const S* correction = product.diagonal_correction;
    Wide<S> sum = correction != nullptr ? widen(correction[row.first_row]) * widen(x.owned[row.first_row]) : Wide<S>{0};
    for (LocalIndex k = 0; k < row.width; ++k)
        sum += widen(product.values[row.values + k]) * widen(x[product.indices[row.indices + k]]);
    return sum;
}

/// Half of the interleaved entries of one row.
using Quartet [[gnu::vector_size(4 * sizeof(double)), gnu::aligned(sizeof(double)), gnu::may_alias]] = double;
static_assert(max_batch == 8);

/// Of a slice that stores its columns, for the first four vectors or for all eight. A few rows at a time keep their
/// sums in registers.
template <int Quartets, class S>
[[gnu::always_inline]] inline void sums_for_each(const SellProduct<S>& product, const Slice& slice,
                                                 const double* interleaved, double* to) {
    constexpr int rows = 4;
    constexpr int depth = 96;  // entries of each row that are decoded at one time
    constexpr int ahead = 24 * slice_rows;
    const ColumnCode code(slice);
    const LocalIndex* words = product.indices + slice.indices;
    const auto* x = reinterpret_cast<const Quartet*>(interleaved);
    const auto* bytes = reinterpret_cast<const char*>(interleaved);
    constexpr std::uint32_t row_bytes = Quartets * sizeof(Quartet);
    Quartet all[slice_rows][Quartets] = {};
    for (int done = 0; done < slice.width; done += depth) {
        const int count = std::min(depth, slice.width - done);
        std::uint32_t places[depth][slice_rows];
        double values[depth][slice_rows];
        for (int k = 0; k < count; ++k) {
            const S* stored = product.values + slice.values + Index{done + k} * slice_rows;
            const LocalIndex* its_words = words + code.word(done + k);
            for (int row = 0; row < slice_rows; row += 64 / sizeof(S)) __builtin_prefetch(stored + ahead + row);
            __builtin_prefetch(its_words + ahead / 4);
#pragma omp simd
            for (int row = 0; row < slice_rows; ++row) {
                places[k][row] = row_bytes * static_cast<std::uint32_t>(
                                                 code.column_from(slice.leading[0], done + k, its_words[row]));
                values[k][row] = stored[row];
            }
        }
        for (int first = 0; first < slice_rows; first += rows) {
            Quartet sums[rows * Quartets];
#pragma GCC unroll 8
            for (int i = 0; i < rows * Quartets; ++i) sums[i] = all[first + i / Quartets][i % Quartets];
            int end = count;  // of all but the padding
            while (end > 0 && std::all_of(&values[end - 1][first], &values[end - 1][first] + rows,
                                          [](double v) { return v == 0; }))
                --end;
            for (int k = 0; k < end; ++k) {
#pragma GCC unroll 8
                for (int i = 0; i < rows * Quartets; ++i)
                    sums[i] += values[k][first + i / Quartets] *
                               reinterpret_cast<const Quartet*>(bytes + places[k][first + i / Quartets])[i % Quartets];
            }
#pragma GCC unroll 8
            for (int i = 0; i < rows * Quartets; ++i) all[first + i / Quartets][i % Quartets] = sums[i];
        }
    }
    const S* correction = product.diagonal_correction;
    for (int row = 0; correction != nullptr && row < std::min(slice_rows, product.x.owned_count - slice.first_row);
         ++row) {
        const Index own = slice.first_row + row;
        for (int q = 0; q < Quartets; ++q) all[row][q] += widen(correction[own]) * x[Quartets * own + q];
    }
    for (int j = 0; j < product.x.vectors; ++j) {
        for (int row = 0; row < slice_rows; ++row) to[j * slice_rows + row] = all[row][j / 4][j % 4];
    }
}

template <int Quartets, class S>
[[gnu::always_inline]] inline void long_row_for_each(const SellProduct<S>& product, const Slice& row,
                                                     const double* interleaved, double* to) {
    const auto* x = reinterpret_cast<const Quartet*>(interleaved);
    Quartet sums[Quartets] = {};
    const auto add = [&](S value, Index column) __attribute__((always_inline)) {
#pragma GCC unroll 2
        for (int q = 0; q < Quartets; ++q) sums[q] += widen(value) * x[Quartets * column + q];
    };
    if (product.diagonal_correction != nullptr) add(product.diagonal_correction[row.first_row], row.first_row);
    for (LocalIndex k = 0; k < row.width; ++k) add(product.values[row.values + k], product.indices[row.indices + k]);
    for (int j = 0; j < product.x.vectors; ++j) to[j * slice_rows] = sums[j / 4][j % 4];
}

}  // namespace

template <class S>
const Wide<S>* interleaved_vectors(Threads threads, const SellProduct<S>& product) {
    const Operand<S>& x = product.x;
    if (is_complex<S> || x.vectors < 2 || product.count == 0) return nullptr;
    if (x.count >= 1 << 26) return nullptr;  // a row's place in bytes takes 32 bits
    constexpr Index least_uses = 2;          // of each entry of x
    const Slice& sample = product.slices[product.count / 2];
    if (sample.layout == SliceLayout::diagonals ||
        Index{product.count} * (product.long_rows ? 1 : slice_rows) * sample.width < least_uses * x.count)
        return nullptr;
    const int width = x.vectors > 4 ? max_batch : 4;
    constexpr std::size_t line = 64;
    thread_local std::vector<Wide<S>> room;
    room.resize(std::max<std::size_t>(room.size(), Index{x.count} * width + line));
    Wide<S>* const rows = room.data() + (line - reinterpret_cast<std::uintptr_t>(room.data()) % line) / sizeof(Wide<S>);
    Pieces(x.count, 256).visit(threads, [&](int /*piece*/, Index first, Index end) {
        const Index middle = std::clamp<Index>(x.owned_count, first, end);
        for (int j = 0; j < width; ++j) {
            const Operand<S> one = x.vector(std::min(j, x.vectors - 1));
            for (Index i = first; i < middle; ++i) rows[i * width + j] = widen(one.owned[i]);
            for (Index i = middle; i < end; ++i) rows[i * width + j] = widen(one.ghosts[i - x.owned_count]);
        }
    });
    return rows;
}

template <class S>
void slice_sums_for_each(const SellProduct<S>& product, const Slice& slice, const Wide<S>* interleaved, Wide<S>* sums) {
    if constexpr (!is_complex<S>) {
        if (slice.layout != SliceLayout::diagonals) {
            return with_wide_registers([&]() __attribute__((always_inline)) {
                const bool all = product.x.vectors > 4;
                if (slice.layout == SliceLayout::long_row)
                    return all ? long_row_for_each<2>(product, slice, interleaved, sums)
                               : long_row_for_each<1>(product, slice, interleaved, sums);
                all ? sums_for_each<2>(product, slice, interleaved, sums)
                    : sums_for_each<1>(product, slice, interleaved, sums);
            });
        }
    }
    for (int j = 0; j < product.x.vectors; ++j) slice_sums(product, slice, product.x.vector(j), sums + j * slice_rows);
}

template <class S>
void slice_sums(const SellProduct<S>& product, const Slice& slice, const Operand<S>& x, Wide<S>* sums) {
    if (slice.layout == SliceLayout::long_row) {
        sums[0] = long_row_sum(product, slice, x);
    } else {
        with_wide_registers([&]() __attribute__((always_inline)) { SliceSums<S>(product, slice, x).write(sums); });
    }
}

#define INSTANTIATE(S)                                                                          \
    template void slice_sums(const SellProduct<S>&, const Slice&, const Operand<S>&, Wide<S>*); \
    template const Wide<S>* interleaved_vectors(Threads, const SellProduct<S>&);                \
    template void slice_sums_for_each(const SellProduct<S>&, const Slice&, const Wide<S>*, Wide<S>*);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith::cpu
