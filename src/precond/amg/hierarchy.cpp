#include "precond/amg/hierarchy.hpp"

#include "krylov/lanczos_kernels.hpp"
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

}  // namespace

template <Scalar S>
Hierarchy<S>::Hierarchy(Grid<T> grid, std::shared_ptr<Recipe<T>> recipe, CycleSettings settings)
    : context_(grid.workers().context()),
      device_(context_.device()),
      recipe_(std::move(recipe)),
      settings_(std::move(settings)),
      block_size_(grid.block_size),
      ghosts_(grid.halo().ghost_columns) {
    const int vectors = grid.near_null.block().columns;
    const Communicator& ranks = context_.ranks();
    const Index entries = grid.a.entries();
    // A child works on all ranks together, so its level is not copied.
    const bool copies = !names_children(settings_.spec) && !recipe_->factored_depth();
    std::optional<Communicator> alone;
    if (ranks.size() > 1) alone.emplace(ranks.split(ranks.rank(), 0));
    SetUp set_up{context_,
                 alone ? *alone : ranks,
                 settings_.hermitian,
                 settings_.placement.value_or(copies ? Placement::suiting(entries, ranks.size()) : Placement{}),
                 {entries, block_size_, vectors > 0 ? vectors : block_size_}};
    while (!grid.copied && add_level(grid, set_up)) Interruption::check(ranks);
    if (!grid.copied) return;
    ranks.agree([&] {
        while (add_level(grid, set_up)) {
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
auto Hierarchy<S>::for_child(const Grid<T>& grid) -> PreconditionerInput<T> {
    constexpr int largest_block = 16;
    has_children_ = true;
    Level<S>& level = levels_.back();
    if (grid.source == nullptr) level.for_children = grid.a.to_matrix();
    return {.a = level.for_children ? level.for_children.get() : grid.source,
            .hermitian = settings_.hermitian,
            .definite = settings_.hermitian,
            .block_size = grid.block_size <= largest_block ? grid.block_size : 1,
            .near_null = grid.near_null.block()};
}

/// For the direct solver, or the one that the user describes.
template <Scalar S>
void Hierarchy<S>::add_solved_level(const Grid<T>& grid) {
    const SolverSpec coarse = settings_.spec.child("amg.coarse");
    grid.ranks().agree([&] { levels_.emplace_back(context_, grid.a.columns); });
    PreconditionerInput<T> input = for_child(grid);
    input.spec = coarse.empty() ? settings_.spec : coarse;
    Level<S>& level = levels_.back();
    level.wide_solver = coarse.empty() ? make_preconditioner<T>(*preconditioner_named("lu"), input) : make_child(input);
    grid.ranks().agree([&] { level.solver = std::make_unique<InPrecision<S>>(*level.wide_solver); });
}

/// Replaces the grid by the next, if there is one.
template <Scalar S>
bool Hierarchy<S>::add_level(Grid<T>& grid, SetUp& set_up) {
    const Communicator& ranks = grid.ranks();
    const RowRange range = grid.range();
    const Index coarse_rows = coarse_rows_of(settings_.spec);
    const bool names_solver = !settings_.spec.child("amg.coarse").empty();
    if (grid.depth == recipe_->factored_depth() ||
        (range.global <= coarse_rows && (names_solver || range.global > most_direct_rows))) {
        add_solved_level(grid);
        return false;
    }
    const bool direct =
        range.global <= std::min(coarse_rows, most_direct_rows) && ranks.any(range.count == range.global);
    ranks.agree([&] {
        grid.weights = sweep_weights(device_, grid);
        Level<S>& level = levels_.emplace_back(context_, grid.a.columns);
        level.direct = direct;
        if (!direct) return;
        level.matrix = &level.own_matrix.emplace(stored_as<S>(device_, invert(device_, grid.a.local, grid.weights)));
    });
    if (direct) return false;
    Level<S>& level = levels_.back();
    const Smoothing<T> smoothing = fill(level, grid);
    if (const PreconditionerType& type = smoother_of(settings_.spec); !type.diagonal)
        level.smoother = named_smoother(type, for_child(grid), level.with_halo());
    std::optional<Coarsening<T>> coarsening = recipe_->coarsen(set_up, grid, smoothing);
    if (!coarsening) return false;
    const Device::Phase phase(device_, "transfer");
    ranks.agree([&] { level.transfer.emplace(context_, grid, *coarsening); });
    grid = std::move(coarsening->coarse);
    return true;
}

/// Gives a level its matrix and the recipe's smoother.
template <Scalar S>
auto Hierarchy<S>::fill(Level<S>& level, const Grid<T>& grid) -> Smoothing<T> {
    const Device::Phase phase(device_, "level");
    Smoothing<T> smoothing = recipe_->smoothing(grid);
    grid.ranks().agree([&] {
        const Buffer<T>& weights = smoothing.diagonal.size() > 0 ? smoothing.diagonal : grid.weights;
        level.weights = Buffer<S>(device_, weights.size());
        device_.run(weights.size(), Convert<T, S>{weights.data(), level.weights.data()});
        const SellMatrix<T>* sell = grid.source != nullptr ? &grid.source->local() : nullptr;
        if constexpr (is_single<S>) {
            level.matrix = sell != nullptr ? &level.own_matrix.emplace(*sell, nullptr)
                                           : &level.own_matrix.emplace(SellMatrix<T>(device_, grid.a.local), nullptr);
        } else {
            level.matrix = sell != nullptr ? sell : &level.own_matrix.emplace(device_, grid.a.local);
        }
        level.send_places = SendPlaces::of(device_, level.matrix->pattern(), grid.halo());
    });
    level.smoother = polynomial_smoother(grid, smoothing, level.with_halo(), settings_.hermitian);
    return smoothing;
}

template <Scalar S>
bool Hierarchy<S>::refresh(Grid<T> finest) {
    // Ranks whose processors round differently may have made other levels of their copies.
    const Index count = std::ssize(levels_);
    if (context_.ranks().any(count < 3) || has_children_) return false;
    const std::size_t smoothed_levels = context_.ranks().min(count - (levels_.back().direct ? 1 : 0));
    if (context_.ranks().any(finest.range().count != levels_.front().smoothed.block().rows ||
                             finest.halo().ghost_columns != ghosts_)) {
        return false;
    }
    finest.block_size = block_size_;
    context_.ranks().agree([&] { finest.weights = sweep_weights(device_, finest); });
    fill(levels_.front(), finest);
    const Vectors<S> scratch = finest.workers().template vectors<S>(finest.range().count, 1);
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
    level.with_halo().multiply(own(depth), Relax<S>::product(above.x(1).data));
    for (std::size_t d = depth; d-- > 0;) levels_[d].transfer->prolong(own(d + 1), levels_[d + 1].halo, own(d));
    levels_[0].with_halo().multiply(own(0), Relax<S>::product(scratch.data));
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
        if (level.smoother) level.smoother->widen_to(vectors);
        if (level.transfer) level.transfer->widen_to(vectors);
    }
}

#define INSTANTIATE(S) template class Hierarchy<S>;
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith::amg
