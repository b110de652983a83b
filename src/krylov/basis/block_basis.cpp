#include "krylov/basis/block_basis.hpp"

#include <fmt/core.h>

#include "krylov/basis/block_basis_kernels.hpp"

namespace krylith {

template <Scalar S>
BlockBasis<S>::BlockBasis(const BasisSetup<S>& setup)
    : DelayedGramSchmidt<S>(setup),
      most_steps_(std::min(setup.settings.block_steps, this->size())),
      steps_(most_steps_),
      small_(this->device_, Index{3} * this->v_.columns * most_steps_),
      lengths_(this->device_, 2 * most_steps_) {}

template <Scalar S>
bool BlockBasis<S>::become_safer() {
    // The blocks before a cut were still long, and may be what has spoilt the cycle.
    const bool was_cut = std::exchange(was_cut_, false);
    if (steps_ == 1) return was_cut;
    steps_ /= 2;
    return true;
}

template <Scalar S>
std::vector<std::string> BlockBasis<S>::notes() const {
    if (steps_ == most_steps_) return {};
    return {fmt::format("the basis shortened its blocks from {} steps to {}, to stay accurate", most_steps_, steps_)};
}

template <Scalar S>
auto BlockBasis<S>::plan(int first) -> std::optional<Stage> {
    if (steps_ == 1) return this->plan_step(first, this->size());
    return Stage{first, std::min(this->size(), first + steps_)};
}

template <Scalar S>
void BlockBasis<S>::enqueue(const Stage& stage) {
    if ((stage.variant & this->delayed) != 0) return DelayedGramSchmidt<S>::enqueue(stage);
    generate(stage.first, stage.end);

    // One pass loses orthogonality as the square of the growth, which GMRES bears; H is out by the growth
    // itself, times the rounding of S, whatever the passes.
    const bool minimises = this->use_ == BasisUse::minimise;
    const double most_growth = !minimises ? 1e3 : is_single<S> ? 1e4 : 1e6;
    const int passes = minimises ? 1 : 2;
    const bool stays_raw = minimises && stage.end == this->size();

    const Block<S> all = this->v_.part(0, stage.end + 1);
    const Block<S> block = this->v_.part(stage.first + 1, stage.end - stage.first);
    const Index size = Index{all.columns} * block.columns;
    const auto small = [&](int i) {
        return Block<T>{small_.data() + i * size, all.columns, block.columns, all.columns};
    };
    for (int pass = 1; pass <= passes; ++pass) {
        this->device_.inner_products(all, block, small(0).data);
        this->collectives_.sum(small(0).data, size);
        this->device_.run(FactorBlock<T>{this->relation(), small(0), small(1), small(2), lengths_.data(), stage.first,
                                         most_growth, pass == passes, stays_raw});
        if (!stays_raw) this->device_.combine_columns(all, small(1).data, block);
    }
}

#define INSTANTIATE(S) template class BlockBasis<S>;
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
