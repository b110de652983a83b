#include "precond/amg/amg.hpp"

#include <deque>

#include "linalg/halo.hpp"
#include "precond/amg/aggregation.hpp"
#include "precond/amg/coarsening.hpp"
#include "precond/amg/cycle_kernels.hpp"
#include "precond/amg/last_level.hpp"

namespace krylith {
namespace amg {
namespace {

template <Scalar S>
SlicedMatrix<S> stored_as(Device& device, LocalCsr<Wide<S>> csr, bool square) {
    SlicedMatrix<Wide<S>> wide(device, csr);
    csr = {};
    if constexpr (is_single<S>) {
        return {wide, nullptr, square};
    } else {
        return wide;
    }
}

/// The way from a level to the next and back.
template <Scalar S>
struct Transfer {
    Transfer(const Context& context, Coarsening<Wide<S>>& from)
        : restriction(stored_as<S>(context.device(), std::move(from.restriction), false)),
          prolongation(stored_as<S>(context.device(), std::move(from.prolongation), false)),
          gathering(context, from.gathering),
          prolongation_halo(context, from.prolongation_halo),
          arriving(std::ssize(from.gathering.ghost_columns)),
          b(context.device(), restriction.pattern().rows + arriving),
          x(context.device(), from.coarse.distribution.range.count) {}

    SlicedMatrix<S> restriction;
    SlicedMatrix<S> prolongation;
    Halo<S> gathering;
    Halo<S> prolongation_halo;
    Index arriving;
    Buffer<S> b;
    Buffer<S> x;
};

template <Scalar S>
struct Level {
    Level(const Context& context, const Distribution& distribution, const Buffer<Wide<S>>& wide_weights)
        : halo(context, distribution.halo),
          weights(context.device(), wide_weights.size()),
          smoothed(context.device(), wide_weights.size()) {
        context.device().run(weights.size(), Convert<Wide<S>, S>{wide_weights.data(), weights.data()});
    }

    std::optional<SlicedMatrix<S>> own_matrix;
    const SlicedMatrix<S>* matrix = nullptr;  ///< or, if `direct`, its inverse
    bool direct = false;
    Halo<S> halo;
    Buffer<S> weights;
    Buffer<S> smoothed;
    std::optional<Transfer<S>> transfer;
};

template <Scalar S>
class Multigrid final : public Operator<S> {
    using T = Wide<S>;

public:
    Multigrid(SparseMatrix<T>& a, const AmgSettings<T>& settings)
        : Operator<S>(a.context(), a.range()), device_(a.context().device()) {
        const Device::Phase phase(device_, "multigrid");
        Grid<T> grid{a.distribution(), a.local().to_csr(), settings.block_size};
        if (grid.block_size == 0) grid.block_size = find_block_size(a.context(), grid.a, a.range());
        grid.near_null = Vectors<T>(device_, a.rows(), settings.near_null.columns);
        for (int j = 0; j < settings.near_null.columns; ++j) {
            device_.copy(grid.near_null.column(j), settings.near_null.column(j), a.rows() * sizeof(T));
        }
        while (add_level(grid, levels_.empty() ? &a.local() : nullptr, settings.hermitian)) {
        }
    }

    void apply(const S* b, S* x) override { cycle(0, b, x); }

private:
    /// Replaces the grid by the next, if there is one. `sliced` is its matrix, where that exists already.
    bool add_level(Grid<T>& grid, const SlicedMatrix<T>* sliced, bool hermitian) {
        const Context& context = this->context();
        const Buffer<T> weights = sweep_weights(device_, grid);
        Level<S>& level = levels_.emplace_back(context, grid.distribution, weights);
        const RowRange range = grid.distribution.range;
        level.direct = range.global <= most_direct_rows && context.ranks().any(range.count == range.global);
        if (level.direct) {
            level.matrix = &level.own_matrix.emplace(stored_as<S>(device_, invert(device_, grid.a, weights), false));
            return false;
        }
        store_matrix(level, grid.a, sliced);
        std::optional<Coarsening<T>> coarsening = coarsen(context, grid, weights.data(), hermitian);
        if (!coarsening) return false;
        level.transfer.emplace(context, *coarsening);
        grid = std::move(coarsening->coarse);
        return true;
    }

    void store_matrix(Level<S>& level, const LocalCsr<T>& csr, const SlicedMatrix<T>* sliced) {
        if constexpr (is_single<S>) {
            level.matrix = sliced != nullptr ? &level.own_matrix.emplace(*sliced, nullptr)
                                             : &level.own_matrix.emplace(SlicedMatrix<T>(device_, csr), nullptr);
        } else {
            level.matrix = sliced != nullptr ? sliced : &level.own_matrix.emplace(device_, csr);
        }
    }

    /// One Jacobi sweep before the coarse correction, and one after. x holds the residual in between.
    void cycle(std::size_t depth, const S* b, S* x) {
        Level<S>& level = levels_[depth];
        const SlicedMatrix<S>& a = *level.matrix;
        if (level.direct) return multiply(a, level.halo, b, StoreProduct<S>{x});
        S* smoothed = level.smoothed.data();
        device_.run(level.weights.size(), FirstSweep<S>{level.weights.data(), b, smoothed});
        if (level.transfer) {
            Transfer<S>& down = *level.transfer;
            multiply(a, level.halo, smoothed, Relax<S>::residual(b, x));
            multiply(down.restriction, level.halo, x, StoreProduct<S>{down.b.data()});
            if (this->context().ranks().size() > 1) {
                down.gathering.start(down.b.data());
                device_.copy(down.b.data() + down.b.size() - down.arriving, down.gathering.finish(),
                             down.arriving * sizeof(S));
            }
            cycle(depth + 1, down.b.data(), down.x.data());
            multiply(down.prolongation, down.prolongation_halo, down.x.data(), Relax<S>::correction(smoothed));
        }
        multiply(a, level.halo, smoothed, Relax<S>::sweep(smoothed, level.weights.data(), b, x));
    }

    template <class Finish>
    static void multiply(const SlicedMatrix<S>& matrix, Halo<S>& halo, const S* x, const Finish& finish) {
        halo.start(x);
        matrix.multiply_interior(x, finish, nullptr);
        matrix.multiply_boundary(x, halo.finish(), finish, nullptr);
    }

    Device& device_;
    std::deque<Level<S>> levels_;
};

}  // namespace
}  // namespace amg

template <Scalar S>
std::unique_ptr<Operator<S>> make_amg(SparseMatrix<Wide<S>>& a, const AmgSettings<Wide<S>>& settings) {
    return std::make_unique<amg::Multigrid<S>>(a, settings);
}

#define INSTANTIATE(S) \
    template std::unique_ptr<Operator<S>> make_amg<S>(SparseMatrix<Wide<S>>&, const AmgSettings<Wide<S>>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
