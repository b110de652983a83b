#pragma once

#include "device/warp.hpp"
#include "precond/solid/block_product_kernels.hpp"

namespace krylith::solid {

/// Below this part of its squared norm, what is left of a vector on an aggregate is rounding.
inline constexpr double dependent = 1e-12;

struct NodeScales {
    double of[widest];
    double root_of_size;  ///< of the diagonal block
};

/// Over nodes: the factors that give each diagonal block a size of about 1.
template <class T>
struct ScaleNodes {
    const T* inverse_blocks;
    int size;
    NodeScales* scales;

    KRYLITH_HD void operator()(Index node) const {
        double sum = 0;
        for (int r = 0; r < size; ++r) {
            const double inverse = magnitude(inverse_blocks[(node * size + r) * size + r]);
            scales[node].of[r] = std::sqrt(inverse);
            sum += inverse > 0 ? 1 / inverse : 0;
        }
        scales[node].root_of_size = std::sqrt(sum / size);
    }
};

/// Over the graph's entries: the size of each block, under those scales.
template <class T>
struct MeasureBlocks {
    BlockView<T> a;
    const NodeScales* scales;

    KRYLITH_HD void operator()(Index entry) const {
        const double* left = scales[a.rows[entry]].of;
        const double* right = scales[a.graph.columns[entry]].of;
        double sum = 0;
        for (int r = 0; r < a.size; ++r) {
            for (int c = 0; c < a.size; ++c) sum += squared(a(entry, r, c) * (left[r] * right[c]));
        }
        a.graph.values[entry] = std::sqrt(sum / a.size);
    }
};

/// Over the warps of nodes: turns those sizes into 1 for a strong coupling, and 0 for the rest. A coupling is strong if
/// it is large beside both diagonals, and also holds a fair part of the node's own stiffness. Without the second rule,
/// the tips of two stiff bodies could join one soft node between them. The stiffest coupling is always strong, unless
/// the smoother alone will do for the node.
struct MarkStrong {
    CsrView<double> graph;
    const NodeScales* scales;
    double threshold;
    double relative;

    KRYLITH_HD void operator()(Index element) const {
        const Warp warp(element);
        const Index node = warp.task;
        const Index first = graph.offsets[node] + warp.rank;
        const Index end = graph.offsets[node + 1];
        const auto stiffness = [&](Index k) { return graph.values[k] * scales[graph.columns[k]].root_of_size; };
        double largest = 0;
        double stiffest = 0;
        for (Index k = first; k < end; k += Warp::threads) {
            if (graph.columns[k] == node) continue;
            raise_to(largest, graph.values[k]);
            raise_to(stiffest, stiffness(k));
        }
        stiffest = warp.max(stiffest);
        const bool dominant = stiffest <= 1e-3 * scales[node].root_of_size;
        const double least = std::fmin(threshold, 0.7 * warp.max(largest));
        for (Index k = first; k < end; k += Warp::threads) {
            const bool strong = stiffness(k) >= (graph.values[k] >= least ? relative : 0.99) * stiffest;
            graph.values[k] = strong && !dominant && graph.columns[k] != node ? 1 : 0;
        }
    }
};

/// A one in the column of each node's aggregate.
struct MemberRows {
    const LocalIndex* aggregates;

    KRYLITH_HD void operator()(Index node, Emit<double>& emit) const {
        if (aggregates[node] >= 0) emit(aggregates[node], 1);
    }
};

/// Over the entries of each aggregate's Gram matrix.
template <class T>
struct SumGram {
    CsrView<double> members;
    int size;
    Block<T> near_null;
    SmallMatrix<T>* grams;

    KRYLITH_HD void operator()(Index element) const {
        const int width = near_null.columns;
        const Index aggregate = element / (width * width);
        const auto i = static_cast<int>(element / width % width);
        const auto j = static_cast<int>(element % width);
        T sum = 0;
        for (Index k = members.offsets[aggregate]; k < members.offsets[aggregate + 1] && i <= j; ++k) {
            const Index first = Index{members.columns[k]} * size;
            for (int r = 0; r < size; ++r) sum += conjugate(near_null(first + r, i)) * near_null(first + r, j);
        }
        grams[aggregate](i, j) = sum;
    }
};

/// Over aggregates: the R of the near-null vectors' Q R, which is their coarse form.
template <class T>
struct FactorGram {
    SmallMatrix<T>* grams;
    Block<T> coarse;

    KRYLITH_HD void operator()(Index aggregate) const {
        const int width = coarse.columns;
        SmallMatrix<T> r = grams[aggregate];
        r.factor(width, dependent);
        grams[aggregate] = r;
        for (int i = 0; i < width; ++i) {
            for (int j = 0; j < width; ++j) coarse(aggregate * width + i, j) = r(i, j);
        }
    }
};

/// Over rows: the Q, which is the tentative prolongator, and the global number of each node's aggregate.
template <class T>
struct TentativeBlocks {
    const LocalIndex* aggregates;
    Index first_aggregate;
    const SmallMatrix<T>* factors;
    int size;
    Block<T> near_null;
    SmallMatrix<T>* tentative;
    LocalIndex* numbers;

    KRYLITH_HD void operator()(Index row) const {
        const Index node = row / size;
        const auto r = static_cast<int>(row % size);
        const LocalIndex aggregate = aggregates[node];
        if (r == 0) numbers[node] = aggregate < 0 ? -1 : static_cast<LocalIndex>(first_aggregate + aggregate);
        if (aggregate < 0) return;
        T values[widest] = {};
        for (int j = 0; j < near_null.columns; ++j) values[j] = near_null(row, j);
        factors[aggregate].divide(near_null.columns, values);
        for (int j = 0; j < near_null.columns; ++j) tentative[node](r, j) = values[j];
    }
};

/// The aggregates around a node, in rising order. A hub gets its own alone: each of its neighbours would inherit its
/// whole row in A P.
struct ReachedAggregates {
    CsrView<double> graph;
    const LocalIndex* numbers;
    Index hub_length;

    KRYLITH_HD void operator()(Index node, Emit<double>& emit) const {
        const Index first = graph.offsets[node];
        const Index end = graph.offsets[node + 1];
        if (end - first > hub_length) {
            if (numbers[node] >= 0) emit(numbers[node], 1);
            return;
        }
        for (LocalIndex last = -1;;) {
            LocalIndex next = INT32_MAX;
            for (Index k = first; k < end; ++k) {
                const LocalIndex number = numbers[graph.columns[k]];
                next = number > last && number < next ? number : next;
            }
            if (next == INT32_MAX) return;
            emit(last = next, 1);
        }
    }
};

/// A prolongator with a block of `size` by `width` for each entry of a pattern of nodes by aggregates.
template <class T>
struct ProlongatorView {
    CsrView<double> pattern;
    const LocalIndex* numbers;  ///< global, of the pattern's columns
    T* values;
    int size;
    int width;

    KRYLITH_HD T& operator()(Index entry, int i, int j) const { return values[(entry * size + i) * width + j]; }
};

/// Over the tiles of those blocks: P = (I - ω D⁻¹ A) Q.
template <class T, class Shape>
struct SmoothTentative {
    BlockView<T> a;
    const T* inverse_blocks;
    double omega;
    Index hub_length;
    const LocalIndex* aggregates;
    const SmallMatrix<T>* tentative;
    const LocalIndex* rows;  ///< of the pattern's entries
    ProlongatorView<T> p;

    KRYLITH_HD void operator()(Index element) const {
        const int size = Shape::size(a.size);
        const int tiles = Shape::width(p.width) / Shape::columns;
        const Index entry = element / tiles;
        const auto j = static_cast<int>(element - entry * tiles) * Shape::columns;
        const Index node = rows[entry];
        const LocalIndex aggregate = p.numbers[p.pattern.columns[entry]];
        const Tile tile = product(node, aggregate, j);
        const bool own = aggregates[node] == aggregate;
        for (int r = 0; r < size; ++r) {
            const T* inverse = inverse_blocks + (node * size + r) * size;
            T steps[Shape::columns] = {};
            for (int c = 0; c < Shape::most_size; ++c) {
                for (int l = 0; l < Shape::columns; ++l) steps[l] += c < size ? inverse[c] * tile.sums[c][l] : T{0};
            }
            for (int l = 0; l < Shape::columns; ++l)
                p(entry, r, j + l) = (own ? tentative[node](r, j + l) : T{0}) - omega * steps[l];
        }
    }

    using Tile = BlockTile<T, Shape, Shape::most_size, Shape::columns>;

    /// A tile of A Q. Few of the node's neighbours lie in that aggregate. They are marked first, so that the threads of
    /// a warp then all have a term to add at once.
    [[nodiscard]] KRYLITH_HD Tile product(Index node, LocalIndex aggregate, int j) const {
        constexpr int most_marks = 64;
        const int size = Shape::size(a.size);
        const Index length = a.graph.offsets[node + 1] - a.graph.offsets[node];
        Tile tile;
        for (Index done = 0; done < length && length <= hub_length; done += most_marks) {
            const Index first = a.graph.offsets[node] + done;
            const LocalIndex* others = a.graph.columns + first;
            std::uint64_t marks = 0;
            in_two_stages(
                0, length - done < most_marks ? static_cast<int>(length - done) : most_marks, 1,
                [&](int k) { return others[k]; }, [&](LocalIndex other) { return aggregates[other]; },
                [&](int k, LocalIndex its) { marks |= std::uint64_t{its == aggregate} << k; });
            for (; marks != 0; marks &= marks - 1) {
                const int k = lowest_bit(marks);
                tile.add_product(a.values + (first + k) * size * size, size, &tentative[others[k]](0, j), widest, size,
                                 size);
            }
        }
        return tile;
    }
};

/// Over the pattern's entries: the squared norm of each block, as its value.
template <class T>
struct MeasureProlongator {
    ProlongatorView<T> p;

    KRYLITH_HD void operator()(Index entry) const {
        double sum = 0;
        in_batches<widest>(
            0, p.size * p.width, 1, [&](int l) { return p(entry, 0, l); },
            [&](int, T value) { sum += squared(value); });
        p.pattern.values[entry] = sum;
    }
};

/// Over nodes: turns those into 0 for the blocks below `fraction` of the row's largest, and 1 for the rest.
struct DropSmallBlocks {
    CsrView<double> pattern;
    const LocalIndex* numbers;
    const LocalIndex* aggregates;
    double fraction;

    KRYLITH_HD void operator()(Index node) const {
        const Index first = pattern.offsets[node];
        const Index end = pattern.offsets[node + 1];
        double largest = 0;
        for (Index k = first; k < end; ++k) raise_to(largest, pattern.values[k]);
        for (Index k = first; k < end; ++k) {
            const bool own = numbers[pattern.columns[k]] == aggregates[node];
            pattern.values[k] = own || pattern.values[k] > fraction * fraction * largest ? 1 : 0;
        }
    }
};

/// Over rows: the blocks that are kept make up for the others on the near-null vectors, by the least change. The loops
/// have a fixed length, so that a GPU keeps the small matrices in registers.
template <class T>
struct MakeUpForDropped {
    ProlongatorView<T> p;
    const SmallMatrix<T>* factors;  ///< for the pattern's columns

    KRYLITH_HD void operator()(Index row) const {
        const Index node = row / p.size;
        const auto i = static_cast<int>(row - node * p.size);
        const auto each_block = [&](bool kept, const auto& visit) {
            for (Index k = p.pattern.offsets[node], end = p.pattern.offsets[node + 1]; k < end; ++k) {
                if ((p.pattern.values[k] != 0) == kept) visit(&p(k, i, 0), factors[p.pattern.columns[k]]);
            }
        };
        T lost[widest] = {};
        bool drops = false;
        each_block(false, [&](const T* line, const SmallMatrix<T>& r) {
            drops = true;
            for (int l = 0; l < widest; ++l) {
                const T value = l < p.width ? line[l] : T{0};
                for (int j = l; j < widest; ++j) lost[j] += value * r(l, j);
            }
        });
        if (!drops) return;
        SmallMatrix<T> gram{};
        each_block(true, [&](const T* /*line*/, const SmallMatrix<T>& r) {
            for (int l = 0; l < widest; ++l) {
                for (int j = l; j < widest; ++j) {
                    for (int m = l; m <= j; ++m) gram(m, j) += conjugate(r(l, m)) * r(l, j);
                }
            }
        });
        gram.factor(widest, dependent);
        gram.divide(widest, lost);
        gram.divide_by_adjoint(widest, lost);
        each_block(true, [&](T* line, const SmallMatrix<T>& r) {
            T changes[widest] = {};
            for (int l = 0; l < widest; ++l) {
                for (int j = l; j < widest; ++j) changes[l] += lost[j] * conjugate(r(l, j));
            }
            for (int l = 0; l < widest; ++l) {
                if (l < p.width) line[l] += changes[l];
            }
        });
    }
};

/// The pattern of the blocks that are kept, by rising global columns, with each one's entry as its value.
struct KeptBlocks {
    CsrView<double> pattern;
    const LocalIndex* numbers;

    KRYLITH_HD void operator()(Index node, Emit<double>& emit) const {
        for (LocalIndex last = -1;;) {
            Index next = -1;
            LocalIndex lowest = INT32_MAX;
            for (Index k = pattern.offsets[node]; k < pattern.offsets[node + 1]; ++k) {
                const LocalIndex number = numbers[pattern.columns[k]];
                if (pattern.values[k] == 0 || number <= last || number >= lowest) continue;
                lowest = number;
                next = k;
            }
            if (next < 0) return;
            emit(last = lowest, static_cast<double>(next));
        }
    }
};

/// Over the rows of those blocks.
template <class T>
struct CopyKeptBlocks {
    ProlongatorView<T> p;
    const LocalIndex* rows;
    BlockRows<T> kept;

    KRYLITH_HD void operator()(Index element) const {
        const Index entry = element / p.size;
        const auto r = static_cast<int>(element - entry * p.size);
        T* line = kept.line(rows[entry], entry, r);
        for (int j = 0; j < p.width; ++j) line[j] = p(static_cast<Index>(kept.pattern.values[entry]), r, j);
    }
};

}  // namespace krylith::solid
