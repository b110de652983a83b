#include "precond/amg/hierarchy.hpp"

#include "linalg/csr/block_size.hpp"
#include "linalg/precision.hpp"
#include "precond/amg/cycle_kernels.hpp"
#include "precond/amg/last_level.hpp"
#include "precond/child.hpp"
#include "precond/interruption.hpp"

namespace krylith::amg {
namespace {

Index coarse_rows_of(const SolverSpec& spec) {
    return spec.number<Index>("amg.coarse-rows").value_or(most_direct_rows);
}

const PreconditionerType& smoother_of(const SolverSpec& spec) {
    return *preconditioner_named(spec.word("amg.smoother").value_or("jacobi"));
}

bool names_children(const SolverSpec& spec) {
    return !smoother_of(spec).diagonal || !spec.child("amg.coarse").empty() || coarse_rows_of(spec) > most_direct_rows;
}

template <Scalar T>
Grid<T> finest_grid(const SparseMatrix<T>& a) {
    return {.distribution = a.distribution(), .a = a.local().to_csr(), .sell = &a.local()};
}

}  // namespace

template <Scalar S>
Hierarchy<S>::Hierarchy(const PreconditionerInput<T>& input, std::optional<Placement> placement)
    : context_(input.a->context()), device_(context_.device()) {
    const SparseMatrix<T>& a = input.sparse();
    std::optional<Grid<T>> grid;
    context_.ranks().agree([&] {
        grid = finest_grid(a);
        grid->near_null = Vectors<T>(device_, a.rows(), input.near_null.columns);
    });
    for (int j = 0; j < input.near_null.columns; ++j) {
        device_.copy(grid->near_null.column(j), input.near_null.column(j), a.rows() * sizeof(T));
    }
    grid->block_size = input.block_size > 0 ? input.block_size : find_block_size(context_, grid->a, a.range());
    const int width = input.near_null.columns > 0 ? input.near_null.columns : grid->block_size;
    const Communicator& ranks = context_.ranks();
    const Index entries = ranks.sum(grid->a.values.size());
    // A child works on all ranks together, so its level is not copied.
    if (!placement) placement = names_children(input.spec) ? Placement{} : Placement::suiting(entries, ranks.size());
    std::optional<Communicator> alone;
    if (ranks.size() > 1) alone.emplace(ranks.split(ranks.rank(), 0));
    SetUp set_up{context_, alone ? *alone : ranks, input.hermitian, *placement, {entries, grid->block_size, width}};
    while (!grid->copied && add_level(*grid, input, set_up)) Interruption::check(ranks);
    if (!grid->copied) return;
    ranks.agree([&] {
        while (add_level(*grid, input, set_up)) {
        }
    });
}

template <Scalar S>
bool Hierarchy<S>::capturable() const {
    return std::ranges::all_of(levels_, [](const Level<S>& level) {
        return (!level.smoother || level.smoother->capturable()) && (!level.solver || level.solver->capturable());
    });
}

/// Of the last level so far.
template <Scalar S>
auto Hierarchy<S>::for_child(const Grid<T>& grid, const PreconditionerInput<T>& whole) -> PreconditionerInput<T> {
    constexpr int largest_block = 16;
    has_children_ = true;
    Level<S>& level = levels_.back();
    if (levels_.size() > 1)
        context_.ranks().agree(
            [&] { level.for_children = SparseMatrix<T>::from_local(context_, grid.distribution, grid.a); });
    return {.a = level.for_children ? level.for_children.get() : whole.a,
            .hermitian = whole.hermitian,
            .definite = whole.hermitian,
            .block_size = grid.block_size <= largest_block ? grid.block_size : 1,
            .near_null = grid.near_null.block()};
}

/// Replaces the grid by the next, if there is one.
template <Scalar S>
bool Hierarchy<S>::add_level(Grid<T>& grid, const PreconditionerInput<T>& whole, SetUp& set_up) {
    const Communicator& ranks = set_up.ranks(grid);
    const RowRange range = grid.distribution.range;
    const Index coarse_rows = coarse_rows_of(whole.spec);
    const SolverSpec coarse = whole.spec.child("amg.coarse");
    if (range.global <= coarse_rows && (!coarse.empty() || range.global > most_direct_rows)) {
        ranks.agree([&] { levels_.emplace_back(context_, grid.distribution); });
        PreconditionerInput<T> input = for_child(grid, whole);
        input.spec = coarse.empty() ? whole.spec : coarse;
        Level<S>& level = levels_.back();
        level.wide_solver =
            coarse.empty() ? make_preconditioner<T>(*preconditioner_named("lu"), input) : make_child(input);
        ranks.agree([&] { level.solver = std::make_unique<InPrecision<S>>(*level.wide_solver); });
        return false;
    }
    const bool direct =
        range.global <= std::min(coarse_rows, most_direct_rows) && ranks.any(range.count == range.global);
    Buffer<T> weights;
    ranks.agree([&] {
        weights = sweep_weights(device_, grid);
        Level<S>& level = levels_.emplace_back(context_, grid.distribution);
        level.direct = direct;
        if (direct) {
            level.matrix = &level.own_matrix.emplace(stored_as<S>(device_, invert(device_, grid.a, weights)));
            return;
        }
        store(level, grid, weights);
        level.send_places = SendPlaces::of(device_, level.matrix->pattern(), grid.distribution.halo);
    });
    if (direct) return false;
    // Jacobi's sweep is fused into the products, and has a weight for each row.
    if (const PreconditionerType& type = smoother_of(whole.spec); !type.diagonal) {
        Level<S>& level = levels_.back();
        level.smoother.emplace(type, for_child(grid, whole), [&](const S* x, S* y) {
            level.multiply({const_cast<S*>(x), range.count, 1, 0}, {y, range.count, 1, 0}, Relax<S>::product(y));
        });
    }
    std::optional<Coarsening<T>> coarsening = coarsen(set_up, grid, weights.data());
    if (!coarsening) return false;
    ranks.agree([&] { levels_.back().transfer.emplace(context_, grid, *coarsening); });
    grid = std::move(coarsening->coarse);
    return true;
}

template <Scalar S>
void Hierarchy<S>::store(Level<S>& level, const Grid<T>& grid, const Buffer<T>& weights) {
    const SellMatrix<T>* sell = grid.sell;
    level.weights = Buffer<S>(device_, weights.size());
    device_.run(weights.size(), Convert<T, S>{weights.data(), level.weights.data()});
    if constexpr (is_single<S>) {
        level.matrix = sell != nullptr ? &level.own_matrix.emplace(*sell, nullptr)
                                       : &level.own_matrix.emplace(SellMatrix<T>(device_, grid.a), nullptr);
    } else {
        level.matrix = sell != nullptr ? sell : &level.own_matrix.emplace(device_, grid.a);
    }
}

template <Scalar S>
bool Hierarchy<S>::refresh(SparseMatrix<T>& a) {
    // Ranks whose processors round differently may have made other levels of their copies.
    const Index count = std::ssize(levels_);
    if (context_.ranks().any(count < 3) || has_children_) return false;
    const std::size_t smoothed_levels = context_.ranks().min(count - (levels_.back().direct ? 1 : 0));
    Vectors<S> scratch;
    context_.ranks().agree([&] {
        const Grid<T> grid = finest_grid(a);
        store(levels_.front(), grid, sweep_weights(device_, grid));
        scratch = Vectors<S>(device_, a.rows(), 1);
    });
    for (std::size_t depth = 1; depth < smoothed_levels; ++depth) {
        if (!fits(depth, scratch.block())) return false;
    }
    return true;
}

/// Whether a level's matrix acts on a random vector nearly as R A P would, with the finest A. Every level is asked,
/// since a small shift of the diagonal shows on the coarse ones alone. The second level sets the gain.
template <Scalar S>
bool Hierarchy<S>::fits(std::size_t depth, Block<S> scratch) {
    const auto own = [&](std::size_t d) { return levels_[d].smoothed.part(0, 1); };
    Level<S>& level = levels_[depth];
    Transfer<S>& above = *levels_[depth - 1].transfer;
    device_.run(own(depth).rows, RandomSigns<S>{own(depth).data});
    level.multiply(own(depth), above.x(1), Relax<S>::product(above.x(1).data));
    for (std::size_t d = depth; d-- > 0;) levels_[d].transfer->prolong(own(d + 1), levels_[d + 1].halo, own(d));
    levels_[0].multiply(own(0), scratch, Relax<S>::product(scratch.data));
    for (std::size_t d = 0; d < depth; ++d) {
        levels_[d].transfer->restrict_from(d == 0 ? scratch : levels_[d - 1].transfer->b(1));
    }

    const auto compare = [&] {
        auto sums = evaluate(device_, own(depth).rows,
                             CompareProducts<S>{above.b(1).data, above.x(1).data, level.weights.data(), gain_});
        for (double* sum : {&sums.kept, &sums.overlap, &sums.difference, &sums.outliers})
            *sum = context_.ranks().sum(*sum);
        return sums;
    };
    if (depth == 1) {
        const auto sums = compare();
        gain_ *= sums.kept / sums.overlap;
    }
    const auto sums = compare();
    return gain_ > 0 && sums.difference <= squared(0.25) * sums.kept && sums.outliers == 0;
}

template <Scalar S>
void Hierarchy<S>::widen_to(int vectors) {
    for (Level<S>& level : levels_) {
        level.halo.widen_to(vectors);
        const Block<S> room = level.smoothed.block();
        if (room.columns < vectors) level.smoothed = Vectors<S>(device_, room.rows, vectors);
        if (level.transfer) level.transfer->widen_to(vectors);
    }
}

#define INSTANTIATE(S) template class Hierarchy<S>;
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith::amg
