#include "linalg/dense/lapack_lu.hpp"

#include <numeric>

#include "core/errors.hpp"
#include "device/spare_memory.hpp"
#include "linalg/dense/copy_kernels.hpp"
#include "linalg/dense/lu_inverse.hpp"

namespace krylith {
namespace {

/// Where the rows of a matrix are, as LU moves them.
class RowOrder {
public:
    explicit RowOrder(Index n) : row_at_(n), place_of_(n) {
        std::iota(row_at_.begin(), row_at_.end(), 0);
        place_of_ = row_at_;
    }

    [[nodiscard]] LocalIndex row_at(Index place) const { return row_at_[place]; }
    [[nodiscard]] LocalIndex place_of(LocalIndex row) const { return place_of_[row]; }

    void swap(Index first, Index second) {
        const LocalIndex row = row_at_[first];
        put(row_at_[second], first);
        put(row, second);
    }

    /// Makes the moves of the step whose block starts at row `top`.
    void apply(std::span<const RowMove> moves, Index top) {
        const std::vector<LocalIndex> before(row_at_.begin() + top, row_at_.begin() + top + std::ssize(moves));
        for (Index i = 0; i < std::ssize(moves); ++i) {
            const auto [source, refill] = moves[i];
            put(refill < 0 ? before[source - top] : row_at_[source], top + i);
            if (refill >= 0) put(before[refill], source);
        }
    }

private:
    void put(LocalIndex row, Index place) {
        row_at_[place] = row;
        place_of_[row] = static_cast<LocalIndex>(place);
    }

    std::vector<LocalIndex> row_at_;
    std::vector<LocalIndex> place_of_;
};

/// The order in which Lu has left each block of columns, and the last one, which LAPACK gives them all.
class Pivoting {
public:
    Pivoting(std::vector<RowMove> moves, Index block) : moves_(std::move(moves)), block_(block), last_(order()) {
        for (Index top = 0; top < order(); top += block_) last_.apply(step(top), top);
    }

    [[nodiscard]] std::vector<LocalIndex> swaps() const {
        std::vector<LocalIndex> all(order());
        RowOrder now(order());
        for (Index i = 0; i < order(); ++i) now.swap(i, all[i] = now.place_of(last_.row_at(i)));
        return all;
    }

    /// Calls visit(top, places) for each block: where it has the rows of the last order.
    template <class Visit>
    void for_each_block(const Visit& visit) const {
        RowOrder now(order());
        std::vector<LocalIndex> places(order());
        for (Index top = 0; top < order(); top += block_) {
            now.apply(step(top), top);
            for (Index i = 0; i < order(); ++i) places[i] = now.place_of(last_.row_at(i));
            visit(top, places);
        }
    }

private:
    [[nodiscard]] Index order() const { return std::ssize(moves_); }
    [[nodiscard]] std::span<const RowMove> step(Index top) const {
        return std::span(moves_).subspan(top, std::min(block_, order() - top));
    }

    std::vector<RowMove> moves_;
    Index block_;
    RowOrder last_;
};

/// The block of columns from `first` on, which is empty unless this rank has it.
template <class T>
MatrixView<T> own_block(const DistributedView<T>& matrix, int rank, Index first) {
    const Axis& axis = matrix.layout.columns;
    return matrix.local.column_range(axis.count_before(rank, first),
                                     axis.count_before(rank, std::min(first + axis.block, axis.length)));
}

/// For a block of B, and later for one of A whose rows are put in order.
Index scratch_columns(const Layout& a, const Layout& b) {
    return std::max(a.columns.block < a.columns.length ? a.columns.block : 0,
                    std::min(b.columns.block, b.columns.length));
}

}  // namespace

LapackLu::LapackLu(const Context& context, std::size_t memory_limit)
    : context_(context), memory_limit_(memory_limit), streams_(context.device()) {}

Index LapackLu::matrix_block(Index n) const {
    const Layout usual = DenseMatrix<double>::layout_for(context_, n);
    const Index whole = usual.ranks() == 1 ? Factoring::usual(usual, *streams_.main, false).block : 0;
    return whole > 0 ? whole : usual.columns.block;
}

void LapackLu::require_room(const Layout& a, const Layout& b, std::size_t entry_bytes) const {
    const int rank = context_.ranks().rank();
    const Index panels = a.columns.block < a.columns.length ? 3 * a.columns.block : 0;
    const Index columns = a.columns.count(rank) + b.columns.count(rank) + 2 * scratch_columns(a, b) + panels;
    const std::size_t bytes = a.rows.length * columns * entry_bytes;
    context_.ranks().agree([&] {
        if (const std::size_t room = std::min(memory_limit_, room_for_matrices(context_.device())); bytes > room) {
            fail("the factors need {:.3g} GB of a device that has room for {:.3g} GB", static_cast<double>(bytes) / 1e9,
                 static_cast<double>(room) / 1e9);
        }
    });
}

template <Scalar T>
std::vector<LocalIndex> LapackLu::solve(const DistributedView<T>& a, const DistributedView<T>& b) {
    const int rank = context_.ranks().rank();
    Stream& stream = *streams_.main;
    const Index n = a.layout.rows.length;
    const Index block = a.layout.columns.block;
    const Index sides = b.layout.columns.length;
    Buffer<T> scratch;
    Buffer<LocalIndex> places;
    context_.ranks().agree([&] {
        scratch = Buffer<T>(context_.device(), n * scratch_columns(a.layout, b.layout));
        places = Buffer<LocalIndex>(context_.device(), n);
    });

    Lu<T> lu(context_, streams_, a);
    lu.factor();
    if (const WeakestPivot pivot = lu.weakest_pivot(); pivot.breaks_down())
        throw MachineError(fmt::format("pivot {} is {}", pivot.column + 1, pivot.size), true);
    for (Index first = 0; first < sides; first += sides_block) {
        const auto whole = MatrixView<T>::packed(scratch.data(), n, std::min(sides_block, sides - first));
        const MatrixView<T> own = own_block(b, rank, first);
        own.columns > 0 ? stream.copy(whole, own) : stream.zero(whole);
        lu.solve(whole);
        stream.copy(own, whole.column_range(0, own.columns));
    }

    const Pivoting pivoting(lu.moves(), block);
    pivoting.for_each_block([&](Index first, const std::vector<LocalIndex>& rows) {
        const MatrixView<T> own = own_block(a, rank, first);
        if (own.columns == 0 || first + block >= n) return;
        const auto sorted = MatrixView<T>::packed(scratch.data(), n, own.columns);
        places.upload(rows);
        stream.for_each(n, own.columns, GatherEntries<T>{sorted, own, {places.data()}, {}});
        stream.copy(own, sorted);
    });
    context_.device().wait();
    return pivoting.swaps();
}

#define INSTANTIATE(T) \
    template std::vector<LocalIndex> LapackLu::solve(const DistributedView<T>&, const DistributedView<T>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith
